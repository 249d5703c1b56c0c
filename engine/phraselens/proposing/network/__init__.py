"""The fitted network, which proposes the spans that look like concepts from their text."""
