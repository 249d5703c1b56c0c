"""Results as JSON Lines, CSV, CoNLL, terminal tables and pages."""
