"""The models that have names: classifiers, CLIP and Watson's replies, with their weights and label tables."""
