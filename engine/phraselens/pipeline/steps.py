"""The steps in order: spans, propose, retrieve, observe, score, choose, describe."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial

from phraselens.chunks import Chunk
from phraselens.contracts import Evidence, Scorer
from phraselens.pipeline.choose import Choice, choose
from phraselens.pipeline.describe import LabelImages, describe
from phraselens.pipeline.gathered import Gathered
from phraselens.pipeline.observe import Observer
from phraselens.pipeline.results import results_of
from phraselens.pipeline.retrieve import retrieve
from phraselens.pipeline.score import Scored, score, score_terms
from phraselens.pipeline.spans import batches_of
from phraselens.proposing.proposal import Proposer
from phraselens.records import Result, Sentence
from phraselens_models.streams import without_cycle_collection


@dataclass(frozen=True)
class Pipeline:
    """The parts of one run. A term list needs no `scorer`. `noisy` gives the labels that draw the penalty."""

    propose: Proposer
    observer: Observer
    scorer: Scorer | None = None
    label_images: LabelImages | None = None
    noisy: Callable[[], frozenset[str]] = frozenset

    def stream(
        self, sentences: Iterable[Sentence | str], choice: Choice, chunk_size: int | None = None
    ) -> Iterator[Result]:
        is_remote = self.observer.source.traits.is_remote
        for batch in batches_of(sentences, is_remote, chunk_size):
            with nullcontext() if is_remote else without_cycle_collection():
                results = self._answer(self.gather(Chunk(batch)), choice)
            yield from results

    def gather(self, chunk: Chunk) -> Gathered:
        """Propose, retrieve and observe."""
        observer = self.observer
        proposal = self.propose(chunk)
        search = partial(retrieve, chunk, proposal, needs=observer.needs, source=observer.source.traits)
        retrieved = observer.alongside(search)
        observed = observer.observe(retrieved.answers)
        failures = retrieved.failures(observed.answers)
        if proposal.needs_pictures:
            retrieved = retrieved.where([*map(observed.hits.__contains__, retrieved.phrases)])
        return Gathered(chunk, proposal, retrieved, observed, failures)

    def evidence(self, gathered: Gathered) -> Evidence:
        from phraselens.pipeline.evidence import as_evidence  # it imports torch, which a term list does without

        noisy = self.noisy() if gathered.observed.labels else frozenset[str]()
        return as_evidence(gathered, self.observer.needs, noisy, self.observer.source.traits.counts)

    def _answer(self, gathered: Gathered, choice: Choice) -> list[Result]:
        """Score, choose and describe."""
        scored = self._score(gathered)
        chosen = choose(gathered.retrieved.spans, scored.totals, gathered.proposal, choice)
        described = describe(gathered, chosen, self.label_images, self.noisy)
        return results_of(gathered, scored, chosen, described, choice.explain)

    def _score(self, gathered: Gathered) -> Scored:
        if not gathered.retrieved.spans.size:
            return Scored([], {})
        if self.scorer is None:
            return score_terms(gathered.proposal)
        return score(self.scorer, self.evidence(gathered))
