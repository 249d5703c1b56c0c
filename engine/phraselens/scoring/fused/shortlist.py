"""The text stages at work: from all the spans of a chunk to the few that are worth a search."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial, reduce

import numpy as np
import torch
from torch import Tensor

from phraselens.contracts import PhraseCounts, Shortlist, TextEncoder, TextModels
from phraselens.defaults import CLIP_MODEL, MULTILINGUAL_MODEL
from phraselens.errors import UsageError
from phraselens.scoring.fused.counts import Counted, count_spans
from phraselens.scoring.fused.languages import is_english
from phraselens.scoring.fused.phrases import Candidates, in_doubt, shortlisted
from phraselens.scoring.fused.weights import TextStages, Weights
from phraselens.scoring.fused.words import Encoded
from phraselens.text import Words


def with_spans(owners: np.ndarray, allowed: np.ndarray) -> list[int]:
    return np.unique(owners[allowed.any(axis=1)]).tolist()


def owners_of(sentences: Sequence[Words]) -> np.ndarray:
    """Each word's sentence."""
    return np.repeat(np.arange(len(sentences)), [len(words.words) for words in sentences])


class TextShortlister:
    def __init__(self, weights: Weights, models: TextModels) -> None:
        self.weights, self.models = weights, models
        fitted_for = [stages.encoder for stages in weights.text]
        self._only = models.named
        if not self._only and len(fitted_for) == 1:
            if fitted_for[0] not in (CLIP_MODEL, MULTILINGUAL_MODEL):
                raise UsageError(f"{weights.name} was fitted for the encoder {fitted_for[0]}. Give that --text-model.")
            self._only = fitted_for[0]

    def __call__(self, sentences: Sequence[Words], allowed: np.ndarray, counts: Sequence[PhraseCounts]) -> Shortlist:
        by_encoder, owners = defaultdict(list), owners_of(sentences)
        for number in with_spans(owners, allowed):
            name = self._only or (CLIP_MODEL if is_english(sentences[number]) else MULTILINGUAL_MODEL)
            by_encoder[name].append(number)
        columns = defaultdict(list)
        for name, numbers in by_encoder.items():
            own = [sentences[number] for number in numbers]
            grid = torch.from_numpy(allowed[np.isin(owners, numbers)])
            found = self._shortlist(self.models.open(name), own, grid, counts)
            for column, values in (found | {"sentence": torch.tensor(numbers)[found["sentence"]]}).items():
                columns[column].append(values)
        known = {column: torch.cat(parts) for column, parts in columns.items()}
        sentence, first, length = (
            known.pop(name).tolist() if known else [] for name in ("sentence", "first", "length")
        )
        return Shortlist(sentence, first, length, known)

    @torch.no_grad()
    def _shortlist(
        self, encoder: TextEncoder, sentences: list[Words], allowed: Tensor, counts: Sequence[PhraseCounts]
    ) -> dict[str, Tensor]:
        stages, text = self._stages_for(encoder), Encoded.of(sentences, encoder)
        logits = stages.words.score(text, allowed)
        chosen, added = shortlisted(logits, text), torch.zeros_like(logits)
        spans = Candidates.at(chosen, logits, text)
        doubtful = spans.where(in_doubt(spans))
        if stages.phrases and len(doubtful.first):
            vectors = encoder.phrase_vectors(doubtful.phrases(sentences, text))
            added[doubtful.first, doubtful.length - 1] = stages.phrases(doubtful, vectors)
        count, corpora = partial(count_spans, sentences, text, allowed.shape[1]), [x for x in counts if not x.scenes]
        in_captions, in_corpus = [count([own]) for own in counts if own.scenes], count(corpora) if corpora else None
        for counted in filter(None, [*in_captions, in_corpus]):
            chosen = chosen | counted.favoured(logits, text)
        known = {"words": logits, "phrases": added}
        if in_captions:
            known |= reduce(Counted.or_else, in_captions)._asdict()
        if in_corpus:
            known |= {"uses": in_corpus.matches, "cohesion": in_corpus.npmi, "extended": in_corpus.share_extended()}
        spans = Candidates.at(chosen, logits, text)
        place = {"sentence": spans.sentence, "first": spans.first - text.starts[spans.sentence], "length": spans.length}
        return place | {name: values[chosen] for name, values in known.items()}

    def _stages_for(self, encoder: TextEncoder) -> TextStages:
        for stages in self.weights.text:
            if stages.fingerprint == encoder.fingerprint:
                return stages
        fitted_for = " and ".join(stages.encoder for stages in self.weights.text)
        raise UsageError(
            f"The scorer is for another encoder: {self.weights.name} was fitted for {fitted_for}, and the weights of "
            f"{encoder.origin} differ. Change --text-model, or make a scorer for it with `phraselens fit`."
        )
