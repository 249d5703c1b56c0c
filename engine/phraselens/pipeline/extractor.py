"""The main job: sentences in, concept expressions out."""

import copy
import logging
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

import numpy as np

from phraselens.defaults import CLIP_MODEL, MODEL
from phraselens.models import open_embedder, open_labeler
from phraselens.pipeline.choice import Choice, choose
from phraselens.pipeline.gathering import Gathered, Gatherer
from phraselens.pipeline.inference import Inference, embedding_inference, label_inference
from phraselens.pipeline.spans import LOCAL_CHUNK, WEB_CHUNK, SpanRules, chunks_of
from phraselens.records import Result, Results, Sentence
from phraselens.scoring.evidence import Scorer
from phraselens.scoring.registry import make_scorer
from phraselens.sources.base import Source, is_remote
from phraselens.sources.registry import open_source
from phraselens.store.folder import Store, StrPath
from phraselens_models import Embedder, Label, Labeler, Runtime
from phraselens_models.tables import NOISY_LABELS, noisy_names

log = logging.getLogger("phraselens")


class Extractor:
    """Each part is given by the name that the command line takes, or as an object of your own."""

    def __init__(
        self,
        source: Source | str,
        *,
        scorer: Scorer | str = "paper",
        model: Labeler | str = MODEL,
        clip_model: Embedder | str = CLIP_MODEL,
        rules: SpanRules | None = None,
        noisy_labels: Iterable[str] = NOISY_LABELS,
        store: Store | StrPath | None = None,
        runtime: Runtime | None = None,
        offline: bool = False,
    ) -> None:
        self.store, self.rules, self.noisy_labels = Store.of(store), rules or SpanRules(), tuple(noisy_labels)
        self.scorer = make_scorer(scorer) if isinstance(scorer, str) else scorer
        self.source = open_source(source, self.store, offline=offline) if isinstance(source, str) else source
        if isinstance(model, str):
            zero_shot = clip_model if isinstance(clip_model, str) else CLIP_MODEL
            model = open_labeler(model, self.store, clip_model=zero_shot, runtime=runtime, offline=offline)
        if isinstance(clip_model, str):
            clip_model = open_embedder(clip_model, self.store, runtime=runtime, offline=offline)
        if hasattr(model, "expect") and hasattr(self.source, "origins"):
            model.expect(self.source.origins())
        self.labels: Inference[Label | None] = label_inference(model, self.store)
        self.embeddings: Inference[np.ndarray] = embedding_inference(clip_model, self.store)
        self._spread = bool(runtime and runtime.ray)

    def __call__(
        self, text: str, *, top: int | None = 1, min_score: float | None = None, explain: bool = False
    ) -> Result:
        """The result for one sentence."""
        return self.extract([text], top=top, min_score=min_score, explain=explain)[0]

    def with_scorer(self, scorer: Scorer | str) -> "Extractor":
        """The same source and loaded models under another scorer."""
        other = copy.copy(self)
        other.scorer = make_scorer(scorer) if isinstance(scorer, str) else scorer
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
        labels: bool = True,
        chunk_size: int | None = None,
    ) -> Iterator[Result]:
        """Results in input order, in memory that does not grow. Without `labels`, none is made just for show."""
        choice = Choice(top, min_score, explain)
        labels_of: Callable[[list[str]], dict[str, object]] | None = None
        if labels and not self.scorer.needs.labels:
            labels_of = lambda images: dict(self.labels.get(images, self.source.read))  # noqa: E731
        for gathered in self.gather(sentences, chunk_size):
            scores = self.scorer.score(gathered.evidence) if gathered.evidence else None
            yield from choose(gathered, scores, choice, labels_of)

    def gather(self, sentences: Iterable[Sentence | str], chunk_size: int | None = None) -> Iterator[Gathered]:
        """The evidence for each chunk of sentences, before any scoring."""
        needs = self.scorer.needs
        labels, noisy = (self.labels, self.noisy) if needs.labels else (None, frozenset[str]())
        gatherer = Gatherer(
            self.source, self.rules, needs, labels, self.embeddings if needs.embeddings else None, noisy
        )
        size = chunk_size or (WEB_CHUNK if is_remote(self.source) else LOCAL_CHUNK)
        # A cluster starts its workers anew for each chunk.
        for chunk in chunks_of(sentences, 16 * size, 16 * size) if self._spread else chunks_of(sentences, size):
            yield gatherer.gather(chunk)

    @cached_property
    def noisy(self) -> frozenset[str]:
        """The printed labels that draw the penalty."""
        classes = getattr(self.labels.model, "classes", ())
        names = noisy_names(self.noisy_labels, classes)
        if classes and self.noisy_labels and names.isdisjoint(label.name for label in classes):
            log.warning("This labeler has none of the noisy labels, so no span is penalised. See --noisy-labels.")
        return names
