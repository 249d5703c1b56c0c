"""Step 4: what was observed, as the tensors that a scorer reads."""

from collections.abc import Mapping, Sequence
from itertools import chain, count
from typing import Any

import numpy as np
import torch
from torch import Tensor

from phraselens.contracts import Evidence, Needs, PhraseCounts
from phraselens.pipeline.observe import Observed
from phraselens.pipeline.spans import Chunk, Spans


def as_evidence(
    chunk: Chunk,
    spans: Spans,
    observed: Observed,
    needs: Needs,
    noisy: frozenset[str],
    counts: Sequence[PhraseCounts],
    known: Mapping[str, Tensor],
) -> Evidence:
    hits = observed.hits
    phrases = {phrase: number for number, phrase in enumerate(hits, 1)}
    rows = [(), *(found.images[: needs.images] for found in hits.values())]
    images = dict(zip(dict.fromkeys(chain.from_iterable(rows)), count(1)))
    numbered = [*map(images.__getitem__, chain.from_iterable(rows))]
    matrix = torch.zeros(len(rows), needs.images, dtype=torch.long)
    matrix[torch.arange(needs.images) < _tensor([*map(len, rows)])[:, None]] = _tensor(numbered)
    names = [None, *(label.name if (label := observed.labels.get(image)) else None for image in images)]
    codes = {name: number for number, name in enumerate(dict.fromkeys(names))}
    sentence = _tensor(spans.sentence)
    offsets = _tensor([0, *(len(words.words) for words in chunk.words)]).cumsum(dim=0)
    all_words = (word for words in chunk.words for word in words.words)
    embeddings = _unit_rows([observed.vectors[image] for image in images]) if needs.embeddings and images else None
    return Evidence(
        sentences=chunk.words,
        sentence=sentence,
        first=_tensor(spans.first) + offsets[sentence],
        length=_tensor(spans.length),
        phrase=_tensor([phrases.get(phrase, 0) for phrase in spans.phrase]),
        phrases=phrases,
        images=matrix,
        matches=_tensor([0, *(found.matches for found in hits.values())]),
        likeness=torch.from_numpy(np.array([0.0, *(found.likeness for found in hits.values())])),
        labels=_tensor([codes[name] for name in names]),
        noisy=_tensor([name in noisy for name in names]).bool(),
        embeddings=embeddings,
        word_phrase=_tensor([phrases.get(word, 0) for word in all_words]) if needs.words else None,
        captions=(sum(own.captions for own in counts if own.scenes) or None) if needs.counts else None,
        known=known,
    )


def _tensor(values: Sequence[Any]) -> Tensor:
    return torch.from_numpy(np.array(values, np.int64))


def _unit_rows(vectors: list[np.ndarray]) -> Tensor:
    return torch.nn.functional.normalize(torch.from_numpy(np.stack([np.zeros_like(vectors[0]), *vectors])).float())
