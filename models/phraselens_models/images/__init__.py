"""Encoded bytes to the pixels that a model sees."""
