"""Captioned collections on disk: their layouts, their index, and phrase search over it."""
