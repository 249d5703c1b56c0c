"""Scores are ranked and printed at six significant digits, so that a last bit never decides a tie."""

import numpy as np

_DIGITS = 6


def rounded(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind != "f":
        return values
    values = values.astype(np.float64)
    magnitude = np.floor(np.log10(np.abs(values), where=values != 0, out=np.zeros_like(values)))
    scale = 10.0 ** np.minimum(_DIGITS - 1 - magnitude, 300)
    return np.round(values * scale) / scale + 0.0  # adding 0 turns -0 into 0
