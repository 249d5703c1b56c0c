"""The default scorer, in three stages, each dearer and on fewer spans: words, phrases and pictures."""
