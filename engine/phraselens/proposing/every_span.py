"""The paper's proposer: every run of words that the rules allow."""

from dataclasses import dataclass

import numpy as np

from phraselens.chunks import Chunk, SpanLengths, Spans
from phraselens.proposing.proposal import Proposal, SpansByLength


@dataclass(frozen=True)
class EverySpan:
    lengths: SpanLengths
    exhaustive: bool = False

    def __call__(self, chunk: Chunk) -> Proposal:
        def starting_at(first: np.ndarray, length: int) -> Spans:
            first = first[chunk.allows(first, length, self.lengths.shortest)]
            return chunk.spans(first, np.full_like(first, length))

        return Proposal(SpansByLength(starting_at, self.lengths.longest, self.exhaustive))
