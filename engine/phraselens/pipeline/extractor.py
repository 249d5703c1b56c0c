"""The method: sentences in, concept expressions out."""

import copy
import logging
import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, partial

from phraselens.chunks import SpanLengths
from phraselens.contracts import Embedder, Label, Labeler, Model, Runtime, Scorer, Search
from phraselens.defaults import CLIP_MODEL, MODEL
from phraselens.errors import UsageError
from phraselens.inference import Inference
from phraselens.pipeline.choose import Choice, Kinds, Top
from phraselens.pipeline.finder import Finder
from phraselens.pipeline.observe import Observer
from phraselens.pipeline.propose import proposer_for
from phraselens.pipeline.spans import SpanRules
from phraselens.pipeline.steps import Pipeline
from phraselens.records import StrPath
from phraselens.scoring.fused import FusedScorer
from phraselens.scoring.registry import defaults_of, entry_of
from phraselens.sources.collection.index_files import caption_tables
from phraselens.sources.web.options import WebOptions
from phraselens.store import Store
from phraselens.store.outcomes import EmbeddingTable, LabelTable
from phraselens.workspace import Sources, Workspace, open_scorer
from phraselens_models.catalog.tables import NOISY_LABELS, noisy_names

log = logging.getLogger("phraselens")
_NO_LABELER = Model[Label | None]("", lambda pictures: ())


class Extractor(Finder):
    """Each part is given by the name that the command line takes, or as an object of your own.

    Args:
        source: Where pictures come from. A list is in order of preference.
        scorer: By default `fused`, which needs no source, or `paper` with a `watson:` model.
        model: The labeler.
        clip_model: The model that embeds pictures.
        text_model: The encoder of a scorer file that `fit` made for one. The default scorer needs none.
        rules: Which runs of words may be answers.
        noisy_labels: The labels or WordNet ids that draw the penalty.
        store: Where searches, labels and embeddings are kept.
        runtime: The device and precision of the models.
        web: The settings of the web sources that are given by name.
        offline: Open no socket.
        encoding: That of a `clip:` vocabulary.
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
        self.store = Store.of(store)
        self.workspace = Workspace(self.store, runtime, offline, clip_model, encoding, web)
        self.rules = rules or SpanRules()
        self.noisy_labels = tuple(noisy_labels)
        self.source = self.workspace.source(source)
        self.text_models = self.workspace.text_models(text_model)
        self.embeddings = Inference(self.workspace.embedder(), EmbeddingTable(self.store))
        self._set_labeler(model)
        self._set_scorer(open_scorer(scorer, model))
        self.has_default_scorer = scorer is None

    def with_scorer(self, scorer: Scorer | str) -> "Extractor":
        """The same source and loaded models under another scorer."""
        other = copy.copy(self)
        other._set_scorer(scorer)
        other.has_default_scorer = False
        return other

    def with_model(self, model: Labeler | str) -> "Extractor":
        """The same source and scorer with another labeler."""
        other = copy.copy(self)
        other._set_labeler(model)
        return other

    def choice(
        self, top: Top, min_score: float | None, explain: bool, runners_up: int | None, kinds: Kinds = None
    ) -> Choice:
        defaults = defaults_of(self.scorer)
        if self.lengths.shortest > 1:  # a single word is then a compound, such as 冷蔵庫
            defaults = replace(defaults, min_score_of_one_word=-math.inf, share_for_compound=None)
        return Choice.of(defaults, top, min_score, explain, runners_up, kinds)

    def pipeline(self, *, labels: bool = True, search: Search | None = None) -> Pipeline:
        """A job that runs several pipelines gives them one `search`, so that they share one budget of queries."""
        needs = self.scorer.needs
        proposer = proposer_for(self.scorer, self.rules, self.source.traits, self.text_models)
        observer = Observer(self.source, search or self.source.start(), needs, self.labels, self.embeddings)
        label_images = partial(self.labels.get, read=self.source.open) if labels and not needs.labels else None
        return Pipeline(proposer, observer, self.scorer, label_images, self._noisy)

    def identity(self) -> object:
        entry = entry_of(self.scorer)
        source = self.source.traits
        shaping = [type(self.scorer).__qualname__, entry.identity(self.scorer), self.lengths, self.rules.exhaustive]
        shaping += [source.name, source.version()]
        # Only the models that this run uses, since telling a model by its content may download it.
        if entry.reads_text and self.text_models.named:
            shaping.append(self.text_models.open(self.text_models.named).fingerprint)
        if source.has_pictures:
            shaping += [self.labels.model.identity(), self.noisy_labels]
        if source.has_pictures and self.scorer.needs.embeddings:
            shaping.append(self.embeddings.model.identity())
        return shaping

    def files(self) -> Sequence[StrPath]:
        files: list[StrPath] = [*caption_tables(*self.store.folders), *self.labels.model.files]
        if isinstance(self.scorer, FusedScorer) and isinstance(self.scorer.weights, str | os.PathLike):
            files.append(self.scorer.weights)
        return files

    def _set_labeler(self, model: Labeler | str) -> None:
        traits = self.source.traits
        labeler = self.workspace.labeler(model) if traits.has_pictures else _NO_LABELER
        self.labels = Inference(labeler, LabelTable(self.store), traits.origins)
        self.inferences = [self.labels, self.embeddings]
        self._noisy = cache(partial(_noisy_names, self.noisy_labels, self.labels.model))

    def _set_scorer(self, scorer: Scorer | str) -> None:
        self.scorer = open_scorer(scorer)
        entry = entry_of(self.scorer)
        if not self.source.traits.has_pictures and not entry.reads_text:
            raise UsageError(
                "This scorer judges spans by their pictures, so it needs a --source that has some: `sample`, a web "
                "source such as `commons`, or your own images after `phraselens index PATH --name NAME`."
            )
        self.lengths: SpanLengths = self.rules.lengths(defaults_of(self.scorer), self.source.traits.is_remote)


def _noisy_names(wanted: Sequence[str], labeler: Model[Label | None]) -> frozenset[str]:
    """The printed labels that draw the penalty."""
    classes = labeler.classes()
    names = noisy_names(wanted, classes)
    if classes and wanted and names.isdisjoint(label.name for label in classes):
        log.warning("This labeler has none of the noisy labels, so no span is penalised. See --noisy-labels.")
    return names
