"""Fitting a scorer. Nothing that extracts imports this package."""
