"""The phrase stage: each span still in doubt is embedded whole, and compared with those around and inside it."""

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout

from phraselens.proposing.network.candidates import Candidates, best_in_sentence
from phraselens.proposing.network.standardise import Standardise

_SURE = 2.0  # a logit
_SIZE = 128


def in_doubt(spans: Candidates) -> Tensor:
    """Which spans the stage reads. It skips a sentence whose candidates are all sure, and single words."""
    lowest_in_sentence = -best_in_sentence(-spans.logit, spans.sentence)
    return (lowest_in_sentence < _SURE) & (spans.length > 1)


class PhraseStage(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.standardise = Standardise(width)
        self.from_vector = nn.Linear(width, _SIZE)
        self.judge = nn.Sequential(nn.Linear(3 * _SIZE + 2, 64), nn.ReLU(), nn.Linear(64, 1))
        self.discount = nn.Parameter(torch.tensor(0.3))

    def forward(self, spans: Candidates, vectors: Tensor) -> Tensor:
        """What to add to each span's logit."""
        inputs = dropout(self.standardise(vectors), 0.1, self.training)
        states = dropout(self.from_vector(inputs).relu(), 0.3, self.training)
        logit = spans.logit.to(states.dtype)
        outer, inner = _nested_pairs(spans)
        inside = _mean_over(states, outer, inner)
        around = _mean_over(states, inner, outer)
        features = torch.cat([states, inside, around, logit[:, None] / 4, spans.length[:, None] / 2 - 1], dim=1)
        return self.judge(features)[:, 0] - self.discount * logit


def _nested_pairs(spans: Candidates) -> tuple[Tensor, Tensor]:
    """Each span beside each other one that lies inside it."""
    stop = spans.first + spans.length
    # The spans that start within a span are neighbours in the list.
    first_within = torch.searchsorted(spans.first, spans.first)
    count_within = torch.searchsorted(spans.first, stop) - first_within
    outer = torch.repeat_interleave(count_within)
    first_pair = count_within.cumsum(dim=0) - count_within
    inner = first_within[outer] + torch.arange(len(outer)) - first_pair[outer]
    is_inside = (stop[inner] <= stop[outer]) & (inner != outer)
    return outer[is_inside], inner[is_inside]


def _mean_over(states: Tensor, spans: Tensor, relatives: Tensor) -> Tensor:
    """For each span, the mean state of the relatives that it is paired with."""
    sums = torch.zeros_like(states).index_add(0, spans, states[relatives])
    counts = spans.bincount(minlength=len(states)).clamp(min=1)
    return sums / counts[:, None]
