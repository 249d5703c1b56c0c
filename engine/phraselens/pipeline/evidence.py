"""What was gathered about a chunk, as the tensors that a scorer reads."""

from collections.abc import Sequence
from itertools import chain, count
from typing import Any

import numpy as np
import torch
from torch import Tensor

from phraselens.contracts import Evidence, Needs, PhraseCounts
from phraselens.pipeline.gathered import Gathered


def as_evidence(gathered: Gathered, needs: Needs, noisy: frozenset[str], counts: Sequence[PhraseCounts]) -> Evidence:
    """Number 0 stands for a phrase without hits, for no image and for no label."""
    spans = gathered.retrieved.spans
    observed = gathered.observed
    hits = observed.hits
    phrase_numbers = dict(zip(hits, count(1)))

    images_by_phrase = [(), *(found.images[: needs.images] for found in hits.values())]
    all_images = list(chain.from_iterable(images_by_phrase))
    image_numbers = dict(zip(dict.fromkeys(all_images), count(1)))
    is_filled = torch.arange(needs.images) < _tensor([*map(len, images_by_phrase)])[:, None]
    images = torch.zeros(is_filled.shape, dtype=torch.long)
    images[is_filled] = _tensor([*map(image_numbers.__getitem__, all_images)])

    labels = [None, *map(observed.labels.get, image_numbers)]
    names = [label.name if label else None for label in labels]
    label_numbers = dict(zip(dict.fromkeys(names), count()))

    embeddings = word_phrase = captions = None
    if needs.embeddings and image_numbers:
        embeddings = _unit_rows([observed.vectors[image] for image in image_numbers])
    if needs.words:
        word_phrase = _tensor([phrase_numbers.get(word, 0) for word in gathered.chunk.all_words])
    if needs.counts:
        captions = sum(body.captions for body in counts if body.scenes) or None

    return Evidence(
        sentences=gathered.chunk.words,
        sentence=torch.tensor(spans.sentence),
        first=torch.tensor(spans.first),
        length=torch.tensor(spans.length),
        phrase=_tensor([phrase_numbers.get(phrase, 0) for phrase in gathered.retrieved.phrases]),
        phrases=phrase_numbers,
        images=images,
        matches=_tensor([0, *(found.matches for found in hits.values())]),
        likeness=torch.from_numpy(np.array([0.0, *(found.likeness for found in hits.values())])),
        labels=_tensor([label_numbers[name] for name in names]),
        noisy=_tensor([name in noisy for name in names]).bool(),
        embeddings=embeddings,
        word_phrase=word_phrase,
        captions=captions,
        text_features=gathered.proposal.features,
    )


def _tensor(values: Sequence[Any]) -> Tensor:
    return torch.from_numpy(np.array(values, np.int64))


def _unit_rows(vectors: list[np.ndarray]) -> Tensor:
    rows = np.stack([np.zeros_like(vectors[0]), *vectors])
    return torch.nn.functional.normalize(torch.from_numpy(rows).float())
