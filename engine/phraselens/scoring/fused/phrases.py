"""Stage 2: the spans still in doubt, each embedded whole and set beside those that contain it or lie inside it."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout

from phraselens.scoring.fused.words import Encoded, Standardise
from phraselens.text import Words

_MOST, _MARGIN, _LEAST = 5, 4.0, -6.0  # of a sentence's best spans: how many, and how far down in logits
_LIKELY, _SURE = -2.0, 2.0
_SIZE = 128


class Candidates(NamedTuple):
    """Spans in the order of the text. `first` is counted through all the sentences."""

    sentence: Tensor
    first: Tensor
    length: Tensor
    logit: Tensor

    @classmethod
    def at(cls, chosen: Tensor, logits: Tensor, text: Encoded) -> "Candidates":
        first, steps = chosen.nonzero(as_tuple=True)
        return cls(text.sentence[first], first, steps + 1, logits[chosen])

    def where(self, kept: Tensor) -> "Candidates":
        return Candidates._make(column[kept] for column in self)

    def phrases(self, sentences: Sequence[Words], text: Encoded) -> list[str]:
        firsts = (self.first - text.starts[self.sentence]).tolist()
        places = zip(self.sentence.tolist(), firsts, self.length.tolist(), strict=True)
        return [sentences[number].phrase(first, first + length) for number, first, length in places]


def best_in_sentence(values: Tensor, sentence: Tensor) -> Tensor:
    """For each entry, the highest of `values` in its sentence."""
    best = values.new_full([int(sentence.max()) + 1 if len(sentence) else 0], -torch.inf)
    return best.scatter_reduce(0, sentence, values, "amax")[sentence]


def rank_in_sentence(values: Tensor, sentence: Tensor) -> Tensor:
    """0 for the highest of each sentence's `values`. `sentence` is in order."""
    order = values.argsort(descending=True, stable=True)
    order = order[sentence[order].argsort(stable=True)]
    return order.argsort() - torch.searchsorted(sentence, sentence)


def shortlisted(logits: Tensor, text: Encoded) -> Tensor:
    """Words x lengths: each sentence's few best spans, and any other that is likely by itself."""
    chosen = logits > _LEAST
    spans = Candidates.at(chosen, logits, text)
    is_near = spans.logit > best_in_sentence(spans.logit, spans.sentence) - _MARGIN
    kept = (is_near & (rank_in_sentence(spans.logit, spans.sentence) < _MOST)) | (spans.logit > _LIKELY)
    return chosen.masked_scatter(chosen, kept)


def in_doubt(spans: Candidates) -> Tensor:
    """All but those of sentences whose every candidate is sure, and single words, which stage 1 has seen whole."""
    return (best_in_sentence(-spans.logit, spans.sentence) > -_SURE) & (spans.length > 1)


class PhraseStage(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.standardise = Standardise(width)
        self.from_vector = nn.Linear(width, _SIZE)
        self.judge = nn.Sequential(nn.Linear(3 * _SIZE + 2, 64), nn.ReLU(), nn.Linear(64, 1))
        self.discount = nn.Parameter(torch.tensor(0.3))

    def forward(self, spans: Candidates, vectors: Tensor) -> Tensor:
        """What to add to each span's logit."""
        own = self.from_vector(dropout(self.standardise(vectors), 0.1, self.training)).relu()
        own, logit = dropout(own, 0.3, self.training), spans.logit.to(own.dtype)
        outer, inner = _nested_pairs(spans)
        relatives = [_mean_over(own, outer, inner), _mean_over(own, inner, outer)]
        features = torch.cat([own, *relatives, logit[:, None] / 4, spans.length[:, None] / 2 - 1], dim=1)
        return self.judge(features)[:, 0] - self.discount * logit


def _nested_pairs(spans: Candidates) -> tuple[Tensor, Tensor]:
    """Each span beside each other one that lies inside it."""
    stop = spans.first + spans.length
    begin = torch.searchsorted(spans.first, spans.first)
    counts = torch.searchsorted(spans.first, stop) - begin
    outer = torch.repeat_interleave(counts)
    inner = begin[outer] + torch.arange(len(outer)) - (counts.cumsum(dim=0) - counts)[outer]
    is_inside = (stop[inner] <= stop[outer]) & (inner != outer)
    return outer[is_inside], inner[is_inside]


def _mean_over(values: Tensor, spans: Tensor, relatives: Tensor) -> Tensor:
    sums = torch.zeros_like(values).index_add(0, spans, values[relatives])
    return sums / spans.bincount(minlength=len(values)).clamp(min=1)[:, None]
