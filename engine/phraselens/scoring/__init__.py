"""Scorers: evidence about a chunk of spans in, one score a span out."""
