"""How strongly the words of a phrase keep together in a body of text."""

import numpy as np

DISCOUNT = 0.9  # or two rare words that met once by chance would score the most


def npmi(together: np.ndarray, apart: np.ndarray, captions: int) -> np.ndarray:
    """Normalised pointwise mutual information. `apart` is the product of the counts of two halves, at its largest."""
    discounted = together - DISCOUNT
    return np.log(discounted * captions / apart) / np.log(captions / discounted)
