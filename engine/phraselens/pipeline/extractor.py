"""The method: sentences in, concept expressions out."""

import copy
import logging
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from functools import cached_property, partial
from typing import Any

from phraselens.adapters import check_scores
from phraselens.contracts import (
    Embedder,
    Label,
    Labeler,
    Model,
    Runtime,
    Scorer,
    Scores,
    Shortlist,
)
from phraselens.defaults import CLIP_MODEL, MODEL, RUNNERS_UP
from phraselens.errors import UsageError
from phraselens.inference import Inference
from phraselens.pipeline.choose import Choice, choose, results_of
from phraselens.pipeline.observe import Observed, Observer
from phraselens.pipeline.retrieve import retrieve
from phraselens.pipeline.spans import LOCAL_CHUNK, WEB_CHUNK, Chunk, SpanRules, Spans, chunks_of, cut, shortlisting
from phraselens.records import Result, Results, Sentence, StrPath
from phraselens.scoring.registry import default_scorer
from phraselens.sources.web.options import WebOptions
from phraselens.store import Store
from phraselens.store.outcomes import EmbeddingTable, LabelTable
from phraselens.workspace import Sources, Workspace, is_watson, open_scorer
from phraselens_models.catalog.tables import NOISY_LABELS, noisy_names
from phraselens_models.streams import without_cycle_collection

log = logging.getLogger("phraselens")
_NO_LABELER = Model[Label | None]("", lambda pictures: ())


class Extractor:
    """Each part is given by the name that the command line takes, or as an object of your own.

    The scorer is `fused` by default, which needs no source, and `paper` with a `watson:` model. `source` may be a list,
    in order of preference.
    """

    def __init__(
        self,
        source: Sources = None,
        *,
        scorer: Scorer | str | None = None,
        model: Labeler | str = MODEL,
        clip_model: Embedder | str = CLIP_MODEL,
        text_model: str = "auto",
        rules: SpanRules | None = None,
        noisy_labels: Iterable[str] = NOISY_LABELS,
        store: Store | StrPath | None = None,
        runtime: Runtime | None = None,
        web: WebOptions | None = None,
        offline: bool = False,
        encoding: str = "utf-8",
    ) -> None:
        self.store, self.rules, self.noisy_labels = Store.of(store), rules or SpanRules(), tuple(noisy_labels)
        self.workspace = workspace = Workspace(self.store, runtime, offline, clip_model, encoding, web)
        self.source, self.text_models = workspace.source(source), workspace.text_models(text_model)
        labeler = workspace.labeler(model) if self.source.traits.has_pictures else _NO_LABELER
        self.labels = Inference(labeler, LabelTable(self.store), self.source.traits.origins)
        self.embeddings = Inference(workspace.embedder(), EmbeddingTable(self.store))
        self.inferences: list[Inference[Any]] = [self.labels, self.embeddings]
        self.has_default_scorer = scorer is None
        self.scorer = self._usable(default_scorer(is_watson(model)) if scorer is None else scorer)

    def __call__(
        self, text: str, *, top: int | None = 1, min_score: float | None = None, explain: bool = False
    ) -> Result:
        """The result for one sentence."""
        return self.extract([text], top=top, min_score=min_score, explain=explain)[0]

    def with_scorer(self, scorer: Scorer | str) -> "Extractor":
        """The same source and loaded models under another scorer."""
        other = copy.copy(self)
        other.scorer, other.has_default_scorer = self._usable(scorer), False
        return other

    def extract(
        self,
        sentences: Iterable[Sentence | str],
        *,
        top: int | None = 1,
        min_score: float | None = None,
        explain: bool = False,
    ) -> Results:
        """All the results, as a list. `top=None` returns every span that overlaps no better one."""
        return Results(self.stream(sentences, top=top, min_score=min_score, explain=explain))

    def stream(
        self,
        sentences: Iterable[Sentence | str],
        *,
        top: int | None = 1,
        min_score: float | None = None,
        explain: bool = False,
        runners_up: int = RUNNERS_UP,
        labels: bool = True,
        chunk_size: int | None = None,
    ) -> Iterator[Result]:
        """Results in input order, in memory that does not grow. Without `labels`, none is made just for show."""
        choice, needs, remote = (
            Choice(top, min_score, explain, runners_up),
            self.scorer.needs,
            self.source.traits.is_remote,
        )
        traits = self.source.traits
        observer = Observer(self.source, needs, self.labels, self.embeddings)
        labels_of = partial(self.labels.get, read=self.source.open) if labels and not needs.labels else None
        shortlist_of = shortlisting(needs, self.text_models, traits.counts)
        for batch in chunks_of(sentences, chunk_size or (WEB_CHUNK if remote else LOCAL_CHUNK)):
            with nullcontext() if remote else without_cycle_collection():
                chunk = cut(batch, self.rules)
                shortlist = shortlist_of(chunk)
                retrieved = observer.alongside(partial(retrieve, chunk, shortlist, needs=needs, source=traits))
                observed = observer.observe(retrieved.answers)
                spans = retrieved.spans.where([bool(shortlist) or x in observed.hits for x in retrieved.spans.phrase])
                scores = self._score(chunk, spans, observed, shortlist) if spans.phrase else None
                chosen = choose(chunk, spans, scores, choice)
                results = [*results_of(chunk, retrieved, observed, chosen, labels_of, lambda: self.noisy)]
            yield from results

    def _usable(self, given: Scorer | str) -> Scorer:
        scorer = open_scorer(given)
        if not self.source.traits.has_pictures and not scorer.needs.shortlister:
            raise UsageError(
                "This scorer judges spans by their pictures, so it needs a --source that has some: `sample`, a web "
                "source such as `commons`, or your own images after `phraselens index PATH --name NAME`."
            )
        return scorer

    def _score(self, chunk: Chunk, spans: Spans, observed: Observed, shortlist: Shortlist | None) -> Scores:
        from phraselens.pipeline.evidence import as_evidence

        noisy, known = self.noisy if observed.labels else frozenset[str](), shortlist.known if shortlist else {}
        evidence = as_evidence(chunk, spans, observed, self.scorer.needs, noisy, self.source.traits.counts, known)
        return check_scores(self.scorer, self.scorer.score(evidence), len(spans.phrase))

    @cached_property
    def noisy(self) -> frozenset[str]:
        """The printed labels that draw the penalty."""
        classes = self.labels.model.classes()
        names = noisy_names(self.noisy_labels, classes)
        if classes and self.noisy_labels and names.isdisjoint(label.name for label in classes):
            log.warning("This labeler has none of the noisy labels, so no span is penalised. See --noisy-labels.")
        return names
