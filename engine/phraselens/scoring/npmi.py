"""A scorer that looks at no image, for `evaluate` to stand beside the others."""

import numpy as np

from phraselens.contracts import Evidence, Needs, Scores
from phraselens.errors import UsageError
from phraselens.proposing.collocation import DISCOUNT, npmi


class NpmiScorer:
    """A span's NPMI over the captions."""

    needs = Needs(images=1, labels=False, words=True, counts=True)

    def score(self, evidence: Evidence) -> Scores:
        import torch

        captions = evidence.captions
        if captions is None:
            raise UsageError(
                "NPMI needs phrase counts, which only a collection with captions has. Give one as --source."
            )
        matches = evidence.matches.tolist()
        words = [word for sentence in evidence.sentences for word in sentence.words]

        def count(first: int, stop: int) -> int:
            phrase = evidence.phrases.get(" ".join(words[first:stop]))
            return max(1, matches[phrase]) if phrase else 0  # among several sources, not all count their matches

        def largest_product(first: int, stop: int) -> float:
            least = count(first, stop) - DISCOUNT  # a half that was not counted occurs as often as the whole
            halves = ((count(first, cut), count(cut, stop)) for cut in range(first + 1, stop))
            return max((max(left, least) * max(right, least) for left, right in halves), default=least * captions)

        stops = evidence.first + evidence.length
        spans = list(zip(evidence.first.tolist(), stops.tolist(), strict=True))
        together = np.array([count(first, stop) for first, stop in spans])
        apart = np.array([largest_product(first, stop) for first, stop in spans])
        return Scores(torch.from_numpy(npmi(together, apart, captions)))
