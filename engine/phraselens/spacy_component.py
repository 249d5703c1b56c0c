"""A spaCy component that fills `doc.spans["concepts"]`."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

from spacy.language import Language
from spacy.tokens import Doc, Span, SpanGroup
from spacy.util import minibatch

from phraselens.defaults import CLIP_MODEL, MODEL
from phraselens.errors import PhraselensError
from phraselens.records import Sentence

if TYPE_CHECKING:
    from phraselens.pipeline.extractor import Extractor

_DEFAULTS = {
    "scorer": "paper",
    "model": MODEL,
    "clip_model": CLIP_MODEL,
    "top": 1,
    "min_score": None,
    "store": None,
    "device": "auto",
    "endpoint": None,
    "contact": None,
    "offline": False,
    "strict": True,
    "spans_key": "concepts",
}
for _name in ("concept_score", "concept_labels"):
    Span.set_extension(_name, default=None, force=True)


class ConceptFinder:
    """Works by sentence where the pipeline has set sentences, and else splits the text with ICU."""

    def __init__(self, source: str, settings: dict[str, Any]) -> None:
        self.source, self.settings = source, settings

    def __getstate__(self) -> dict[str, Any]:
        return {"source": self.source, "settings": self.settings}

    @cached_property
    def extractor(self) -> "Extractor":
        from phraselens import Extractor, Runtime, Store, WebOptions, open_source

        settings, store = self.settings, Store(self.settings["store"])
        web = WebOptions(settings["endpoint"], contact=settings["contact"])
        source = open_source(self.source, store, web=web, offline=settings["offline"])
        options = {name: settings[name] for name in ("scorer", "model", "clip_model", "offline")}
        return Extractor(source, store=store, runtime=Runtime(settings["device"]), **options)

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], batch_size: int = 1000) -> Iterator[Doc]:
        key, top, min_score = (self.settings[name] for name in ("spans_key", "top", "min_score"))
        for batch in minibatch(docs, batch_size):
            parts = [part for doc in batch for part in _sentences(doc)]
            for doc in batch:
                doc.spans[key] = SpanGroup(doc, name=key, attrs={"problems": []})
            results = self.extractor.stream(map(_as_sentence, parts), top=top, min_score=min_score)
            for part, result in zip(parts, results, strict=True):
                group = part.doc.spans[key]
                if not result.is_sound:
                    if self.settings["strict"]:
                        raise PhraselensError(f"{result.reason}. Set strict=False to go on past such sentences.")
                    group.attrs["problems"].append(result.reason)
                for concept in result.concepts:
                    start, end = part.start_char + concept.start, part.start_char + concept.end
                    span = part.doc.char_span(start, end, "CONCEPT", alignment_mode="expand")
                    span._.concept_score, span._.concept_labels = concept.score, list(concept.labels)
                    group.append(span)
            yield from batch


def _sentences(doc: Doc) -> list[Span]:
    from phraselens.text import split_sentences

    if doc.has_annotation("SENT_START"):
        return list(doc.sents)
    spans = (doc.char_span(at, at + len(text), alignment_mode="contract") for at, text in split_sentences(doc.text))
    return [span for span in spans if span]


def _as_sentence(part: Span) -> Sentence:
    tokens = [(token.idx - part.start_char, token.idx - part.start_char + len(token)) for token in part]
    return Sentence(part.text, tokens=tokens)


@Language.factory("phraselens", default_config=_DEFAULTS, assigns=["doc.spans"])
def make_component(
    nlp: Language,
    name: str,
    source: str,
    scorer: str,
    model: str,
    clip_model: str,
    top: int | None,
    min_score: float | None,
    store: str | None,
    device: str,
    endpoint: str | None,
    contact: str | None,
    offline: bool,
    strict: bool,
    spans_key: str,
) -> ConceptFinder:
    arguments = locals()
    return ConceptFinder(source, {option: arguments[option] for option in _DEFAULTS})
