"""spans -> retrieve -> observe -> evidence -> choose. Each step returns a value and edits none."""
