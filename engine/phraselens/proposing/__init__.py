"""Proposers: a chunk of sentences in, the spans that could be things out."""
