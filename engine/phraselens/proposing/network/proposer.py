"""The network as a proposer: from all the spans of a chunk to the few that are worth a search."""

from functools import reduce

import numpy as np
import torch
from torch import Tensor

from phraselens.chunks import NO_SPANS, Chunk, Spans
from phraselens.contracts import TextFeatures
from phraselens.errors import UsageError
from phraselens.proposing.network.candidates import shortlisted
from phraselens.proposing.network.concepts import ConceptNetwork
from phraselens.proposing.network.counts import SpanCounts, count_spans
from phraselens.proposing.network.encoders.stages import TextStages
from phraselens.proposing.network.particles import without_particles
from phraselens.proposing.network.reader import ConceptReader
from phraselens.proposing.proposal import Proposal, ProposerSettings

MAX_WORDS = 20


class _Proposer:
    def __init__(self, settings: ProposerSettings) -> None:
        self.lengths = settings.lengths._replace(longest=min(settings.lengths.longest, MAX_WORDS))
        self.collections = [body for body in settings.counts if body.scenes]
        self.corpora = [body for body in settings.counts if not body.scenes]

    def _with_counts(
        self, chunk: Chunk, word_logits: Tensor, phrase_logits: Tensor, is_proposed: Tensor, shortest_rival: int
    ) -> tuple[Spans, TextFeatures]:
        """The shortlist, and the spans that the sources' counts favour. The tensors are words x lengths."""
        in_captions = [count_spans(chunk, self.lengths.longest, [collection]) for collection in self.collections]
        in_corpora = [count_spans(chunk, self.lengths.longest, self.corpora)] if self.corpora else []
        for counts in in_captions + in_corpora:
            is_proposed |= counts.favoured(word_logits, torch.from_numpy(chunk.sentence_of_word))

        first, column = is_proposed.numpy().nonzero()
        features = TextFeatures(
            word_logits[first, column].double(),
            phrase_logits[first, column].double(),
            is_rival=torch.from_numpy(column + 1 >= shortest_rival),
            captions=reduce(SpanCounts.or_else, in_captions).in_captions(is_proposed) if in_captions else None,
            corpus=in_corpora[0].in_corpus(is_proposed) if in_corpora else None,
        )
        return chunk.spans(first, column + 1), features


class ConceptProposer(_Proposer):
    """With the shipped network, or one that `fit` made of it. `name` is what messages call it."""

    def __init__(self, network: ConceptNetwork, name: str, settings: ProposerSettings) -> None:
        super().__init__(settings)
        if named := settings.text_models.named:
            raise UsageError(
                f"There is no network for the encoder {named} in {name}. Leave out --text-model, since the built-in "
                "one reads every language, or give a --scorer that `phraselens fit` made with that --text-model."
            )
        self.kinds = network.kinds
        self.reader = ConceptReader(network, settings.text_models.runtime)
        if network.fingerprint != self.reader.vocabulary.fingerprint:
            raise UsageError(f"{name} is for the vocabulary of another version. Upgrade phraselens, or fit it again.")

    def __call__(self, chunk: Chunk) -> Proposal:
        if not chunk.all_words:
            return Proposal(NO_SPANS)
        outputs = self.reader.read(chunk, self.lengths.longest)
        logits = outputs.spans.where(torch.from_numpy(chunk.grid(self.lengths)), -torch.inf)
        is_shortlisted = shortlisted(logits, torch.from_numpy(chunk.sentence_of_word))
        # Any source has pictures of a single word, so they say nothing about its edges.
        spans, features = self._with_counts(chunk, logits, torch.zeros_like(logits), is_shortlisted, shortest_rival=2)

        first = torch.from_numpy(spans.first)
        last = torch.from_numpy(spans.first + spans.length - 1)
        prefixes = outputs.prefix[first].numpy().argmax(axis=1)
        suffixes = outputs.suffix[last].numpy().argmax(axis=1)
        kinds = outputs.kind_logits(first, last).numpy().argmax(axis=1)
        return Proposal(
            without_particles(chunk, spans, prefixes, suffixes),
            features,
            proper=(outputs.proper_logits(first, last) > 0).tolist(),
            kinds=[self.kinds[kind] for kind in kinds.tolist()],
        )


class EncoderProposer(_Proposer):
    """With stages that were fitted for a downloaded encoder. `name` is what messages call them."""

    def __init__(self, stages: TextStages, name: str, settings: ProposerSettings) -> None:
        super().__init__(settings)
        self.stages = stages
        self.name = name
        self.encoder = settings.text_models.open(settings.text_models.named or stages.default_encoder(name))

    def __call__(self, chunk: Chunk) -> Proposal:
        allowed = torch.from_numpy(chunk.grid(self.lengths))
        word_logits = torch.full(allowed.shape, -torch.inf, dtype=torch.float64)
        phrase_logits = torch.zeros_like(word_logits)
        is_shortlisted = torch.zeros_like(allowed)
        # A sentence that has no span needs no encoder.
        if numbers := np.unique(chunk.sentence_of_word[allowed.any(dim=1).numpy()]).tolist():
            self.stages.check(self.encoder, self.name)
            rows = torch.from_numpy(np.isin(chunk.sentence_of_word, numbers))
            grids = self.stages.read([chunk.words[number] for number in numbers], allowed[rows], self.encoder)
            word_logits[rows], phrase_logits[rows], is_shortlisted[rows] = grids
        return Proposal(*self._with_counts(chunk, word_logits, phrase_logits, is_shortlisted, shortest_rival=1))
