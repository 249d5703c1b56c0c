"""The method, a chunk of sentences at a time. `steps.py` runs its steps in order."""
