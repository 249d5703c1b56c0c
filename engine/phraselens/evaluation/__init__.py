"""Measuring answers: against gold spans, and against another labeler."""
