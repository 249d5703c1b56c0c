"""A scorer that looks at no image, for `evaluate` to stand beside the others."""

from __future__ import annotations

import numpy as np

from phraselens.contracts import Evidence, Needs, Scores
from phraselens.errors import UsageError

_DISCOUNT = 0.9  # or two rare words that met once by chance would score the most


def npmi(together: np.ndarray, apart: np.ndarray, captions: int) -> np.ndarray:
    """Normalised pointwise mutual information. `apart` is the product of the counts of two halves, at its largest."""
    both = together - _DISCOUNT
    return np.log(both * captions / apart) / np.log(captions / both)


class NpmiScorer:
    """A span's NPMI over the captions."""

    needs = Needs(images=1, labels=False, words=True, counts=True)

    def score(self, evidence: Evidence) -> Scores:
        import torch

        if evidence.captions is None:
            raise UsageError(
                "NPMI needs phrase counts, which only a collection with captions has. Give one as --source."
            )
        total, matches = evidence.captions, evidence.matches.tolist()
        words = [word for sentence in evidence.sentences for word in sentence.words]

        def count(first: int, stop: int) -> int:
            phrase = evidence.phrases.get(" ".join(words[first:stop]), 0)
            return phrase and max(1, matches[phrase])  # among several sources, not all count

        def apart(first: int, stop: int) -> float:
            least = count(first, stop) - _DISCOUNT  # a half that was not counted occurs as often as the whole
            halves = ((count(first, cut), count(cut, stop)) for cut in range(first + 1, stop))
            return max((max(left, least) * max(right, least) for left, right in halves), default=least * total)

        spans = [*zip(evidence.first.tolist(), (evidence.first + evidence.length).tolist(), strict=True)]
        together, products = (np.array([measure(*span) for span in spans]) for measure in (count, apart))
        return Scores(torch.from_numpy(npmi(together, products, total)))
