"""The network as a proposer: from all the spans of a chunk to the few that are worth a search."""

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce

import numpy as np
import torch
from torch import Tensor

from phraselens.chunks import Chunk
from phraselens.contracts import TextEncoder, TextFeatures
from phraselens.defaults import CLIP_MODEL, MULTILINGUAL_MODEL
from phraselens.errors import UsageError
from phraselens.proposing.network.counts import SpanCounts, count_spans
from phraselens.proposing.network.languages import is_english
from phraselens.proposing.network.stages import TextStages
from phraselens.proposing.proposal import Proposal, ProposerSettings

MAX_WORDS = 20


class NetworkProposer:
    """`stages` has an entry for each encoder that the network was fitted for. `name` is what messages call it."""

    def __init__(self, stages: Sequence[TextStages], name: str, settings: ProposerSettings) -> None:
        self.stages = stages
        self.name = name
        self.text_models = settings.text_models
        self.lengths = settings.lengths._replace(longest=min(settings.lengths.longest, MAX_WORDS))
        self.collections = [body for body in settings.counts if body.scenes]
        self.corpora = [body for body in settings.counts if not body.scenes]
        self.only_encoder = self.text_models.named or self._only_fitted_encoder()

    def __call__(self, chunk: Chunk) -> Proposal:
        word_logits, phrase_logits, is_proposed = self._read(chunk)

        in_captions = [count_spans(chunk, self.lengths.longest, [collection]) for collection in self.collections]
        in_corpora = [count_spans(chunk, self.lengths.longest, self.corpora)] if self.corpora else []
        for counts in in_captions + in_corpora:
            is_proposed |= counts.favoured(word_logits, torch.from_numpy(chunk.sentence_of_word))

        features = TextFeatures(
            word_logits[is_proposed],
            phrase_logits[is_proposed],
            captions=reduce(SpanCounts.or_else, in_captions).in_captions(is_proposed) if in_captions else None,
            corpus=in_corpora[0].in_corpus(is_proposed) if in_corpora else None,
        )
        first, column = is_proposed.numpy().nonzero()
        return Proposal(chunk.spans(first, column + 1), features)

    def _read(self, chunk: Chunk) -> tuple[Tensor, Tensor, Tensor]:
        """`TextStages.read` for the whole chunk, with each sentence read by its encoder."""
        allowed = torch.from_numpy(chunk.grid(self.lengths))
        word_logits = torch.full(allowed.shape, -torch.inf, dtype=torch.float64)
        phrase_logits = torch.zeros_like(word_logits)
        is_shortlisted = torch.zeros_like(allowed)
        for name, numbers in self._sentences_by_encoder(chunk, allowed).items():
            encoder = self.text_models.open(name)
            sentences = [chunk.words[number] for number in numbers]
            rows = torch.from_numpy(np.isin(chunk.sentence_of_word, numbers))
            grids = self._stages_for(encoder).read(sentences, allowed[rows], encoder)
            word_logits[rows], phrase_logits[rows], is_shortlisted[rows] = grids
        return word_logits, phrase_logits, is_shortlisted

    def _sentences_by_encoder(self, chunk: Chunk, allowed: Tensor) -> dict[str, list[int]]:
        """A sentence that has no span needs no encoder."""
        begins_a_span = allowed.any(dim=1).numpy()
        by_encoder = defaultdict(list)
        for number in np.unique(chunk.sentence_of_word[begins_a_span]).tolist():
            name = self.only_encoder or (CLIP_MODEL if is_english(chunk.words[number]) else MULTILINGUAL_MODEL)
            by_encoder[name].append(number)
        return by_encoder

    def _only_fitted_encoder(self) -> str | None:
        if len(self.stages) != 1:
            return None
        encoder = self.stages[0].encoder
        if encoder not in (CLIP_MODEL, MULTILINGUAL_MODEL):  # a file must not choose what is downloaded
            raise UsageError(f"{self.name} was fitted for the encoder {encoder}. Give that --text-model.")
        return encoder

    def _stages_for(self, encoder: TextEncoder) -> TextStages:
        for stages in self.stages:
            if stages.fingerprint == encoder.fingerprint:
                return stages
        fitted_for = " and ".join(stages.encoder for stages in self.stages)
        raise UsageError(
            f"The scorer is for another encoder: {self.name} was fitted for {fitted_for}, and the weights of "
            f"{encoder.origin} differ. Change --text-model, or make a scorer for it with `phraselens fit`."
        )
