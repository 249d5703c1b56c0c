"""Measuring answers: against gold spans, against another labeler, and over a corpus."""
