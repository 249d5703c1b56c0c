"""A scorer that looks at no image, for `evaluate` to stand beside the others."""

from __future__ import annotations

import math
from collections.abc import Callable

from phraselens.contracts import Evidence, Needs, Scores
from phraselens.errors import UsageError

_DISCOUNT = 0.9  # or two rare words that met once by chance would score the most


def npmi(count: Callable[[int, int], int], first: int, stop: int, captions: int) -> float:
    """Normalised pointwise mutual information of a span's two halves, at its weakest split."""
    both = count(first, stop) - _DISCOUNT
    # A half that was not counted occurs at least as often as the whole.
    apart = [max(count(first, cut), both) * max(count(cut, stop), both) for cut in range(first + 1, stop)]
    return math.log(both * captions / max(apart)) / math.log(captions / both) if apart else 0.0


class NpmiScorer:
    """A span's NPMI over the captions."""

    needs = Needs(images=1, labels=False, words=True, counts=True)

    def score(self, evidence: Evidence) -> Scores:
        import torch

        if evidence.captions is None:
            raise UsageError("NPMI needs phrase counts, which only a local collection has.")
        total, matches = evidence.captions, evidence.matches.tolist()
        words = [word for sentence in evidence.sentences for word in sentence.words]

        def count(first: int, stop: int) -> int:
            return matches[evidence.phrases.get(" ".join(words[first:stop]), 0)]

        spans = zip(evidence.first.tolist(), (evidence.first + evidence.length).tolist(), strict=True)
        return Scores(torch.tensor([npmi(count, first, stop, total) for first, stop in spans], dtype=torch.float64))
