"""The steps that make the shipped network. `scripts/fit_network.py` runs them."""
