"""Where images come from: local collections and web image search."""
