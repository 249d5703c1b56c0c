"""A plain function for each command."""
