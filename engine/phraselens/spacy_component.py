"""A spaCy component that fills `doc.spans["concepts"]`."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, cast

from spacy.language import Language
from spacy.tokens import Doc, Span, SpanGroup
from spacy.util import minibatch

import phraselens
from phraselens.defaults import CLIP_MODEL, MODEL
from phraselens.errors import PhraselensError
from phraselens.records import Sentence
from phraselens.text import split_sentences

for _name in ("concept_score", "concept_labels", "concept_proper"):
    Span.set_extension(_name, default=None, force=True)


@Language.factory("phraselens", assigns=["doc.spans"])
@dataclass
class ConceptFinder:
    """Works by sentence where the pipeline has set sentences, and else splits the text with ICU."""

    nlp: Language
    name: str
    source: str | list[str] | None = None
    scorer: str | None = None
    model: str = MODEL
    clip_model: str = CLIP_MODEL
    text_model: str = "auto"
    top: int | str | None = "auto"
    min_score: float | None = None
    min_words: int | None = None
    max_words: int | None = None
    exhaustive: bool = False
    images: int | None = None
    weights: list[float] | None = None
    noisy_labels: list[str] | None = None
    store: str | None = None
    device: str = "auto"
    precision: str = "auto"
    endpoint: str | None = None
    engines: str | None = None
    contact: str | None = None
    rate: float | None = None
    offline: bool = False
    strict: bool = True
    spans_key: str = "concepts"

    def __post_init__(self) -> None:
        self._born_in = os.getpid()
        self._extractors: dict[int, phraselens.Extractor] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_extractors": {}}

    @property
    def extractor(self) -> "phraselens.Extractor":
        """One for each process: `n_process` forks, and a child inherits pools, OpenMP's too, without their threads."""
        if (process := os.getpid()) not in self._extractors:
            if process != self._born_in:
                import torch

                torch.set_num_threads(1)
            self._extractors[process] = self._open(workers=None if process == self._born_in else 1)
        return self._extractors[process]

    def _open(self, workers: int | None) -> "phraselens.Extractor":
        # Every spaCy program imports this module, so the engine waits until it is needed.
        from phraselens.workspace import open_scorer
        from phraselens_models.catalog.tables import NOISY_LABELS

        return phraselens.Extractor(
            self.source,
            scorer=open_scorer(self.scorer, self.model, self.images, self.weights),
            model=self.model,
            clip_model=self.clip_model,
            text_model=self.text_model,
            rules=phraselens.SpanRules(self.min_words, self.max_words, self.exhaustive),
            noisy_labels=NOISY_LABELS if self.noisy_labels is None else self.noisy_labels,
            store=self.store,
            runtime=phraselens.Runtime(self.device, cast(Any, self.precision), workers=workers),
            web=phraselens.WebOptions(self.endpoint, self.engines, self.contact, self.rate),
            offline=self.offline,
        )

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], batch_size: int = 1000) -> Iterator[Doc]:
        for batch in minibatch(docs, batch_size):
            parts = [part for doc in batch for part in _sentences(doc)]
            for doc in batch:
                doc.spans[self.spans_key] = SpanGroup(doc, name=self.spans_key, attrs={"problems": []})
            results = self.extractor.stream(
                map(_as_sentence, parts), top=self.top, min_score=self.min_score, runners_up=0
            )
            for part, result in zip(parts, results, strict=True):
                group = part.doc.spans[self.spans_key]
                if not result.is_sound:
                    if self.strict:
                        raise PhraselensError(f"{result.reason}. Set strict=False to go on past such sentences.")
                    group.attrs["problems"].append(result.reason)
                for concept in result.concepts:
                    start, end = part.start_char + concept.start, part.start_char + concept.end
                    span = part.doc.char_span(start, end, concept.kind or "CONCEPT", alignment_mode="expand")
                    span._.concept_score = concept.score
                    span._.concept_labels = list(concept.labels)
                    span._.concept_proper = concept.proper
                    group.append(span)
            yield from batch


def _sentences(doc: Doc) -> list[Span]:
    if doc.has_annotation("SENT_START"):
        return list(doc.sents)
    spans = (doc.char_span(at, at + len(text), alignment_mode="contract") for at, text in split_sentences(doc.text))
    return [span for span in spans if span]


def _as_sentence(part: Span) -> Sentence:
    tokens = [(token.idx - part.start_char, token.idx - part.start_char + len(token)) for token in part]
    return Sentence(part.text, tokens=tokens)
