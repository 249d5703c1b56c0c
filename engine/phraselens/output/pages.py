"""Evidence as one self-contained HTML page: a card for each sentence or image."""

import base64
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from phraselens.contracts import ImageRef, ImageSource, Location
from phraselens.evaluation.comparison import LabelComparison, RunComparison
from phraselens.evaluation.judging import Evaluation
from phraselens.output.destination import open_destination
from phraselens.output.formats import as_json, cell_text
from phraselens.output.gallery import Gallery
from phraselens.pipeline.extractor import Extractor
from phraselens.records import Concept, Result, StrPath
from phraselens.sources.files import read

_RUNNERS_UP = 5


@dataclass(frozen=True)
class Page:
    """`missing_images` counts the images that the source no longer has."""

    html: str
    missing_images: int

    def save(self, path: StrPath) -> None:
        with open_destination(Path(path)) as destination:
            destination.write(self.html)


def results_page(results: Iterable[Result], source: ImageSource, noisy: frozenset[str]) -> Page:
    gallery = Gallery(source.locate, source.open)
    cards = [_card({"": result}, gallery, {"": noisy}) for result in results]
    return _page("Concept expressions", cards, gallery, markable=True)


def evaluation_page(evaluations: Sequence[Evaluation], extractor: Extractor) -> Page:
    gallery, cards = Gallery(extractor.source.locate, extractor.source.open), []
    shown = [run for run in evaluations if any(result.spans is not None for result in run.results)] or evaluations
    for place, gold in enumerate(evaluations[0].gold):
        results = {run.scorer: run.results[place] for run in shown}
        card = _card(results, gallery, dict.fromkeys(results, extractor.noisy))
        for answer in card["answers"]:
            answer["verdict"] = "right" if (answer["start"], answer["end"]) in gold.spans else "wrong"
        cards.append(card | {"gold": [gold.sentence.text[start:end] for start, end in gold.spans]})
    return _page("Evaluation", cards, gallery, [{"scorer": run.scorer, **run.figures} for run in evaluations])


def comparison_page(comparison: LabelComparison | RunComparison) -> Page:
    if isinstance(comparison, LabelComparison):
        return _label_comparison_page(comparison)
    gallery = Gallery(comparison.source.locate, comparison.source.open)
    sentences = zip(*comparison.results.values(), strict=True)
    cards = [
        _card(dict(zip(comparison.results, results, strict=True)), gallery, comparison.noisy) for results in sentences
    ]
    return _page("Labelers compared", cards, gallery, comparison.rows)


def _label_comparison_page(comparison: LabelComparison) -> Page:
    by_hash = {
        x.sha256: ImageRef(x.sha256, "", origin=x.path) for x in next(iter(comparison.labelled.values())) if x.sha256
    }
    gallery, cards = Gallery(lambda _: by_hash, lambda image: read(Location(image.origin))), []
    disputed = {row["path"] for row in comparison.disagreements()}
    for number, images in enumerate(zip(*comparison.labelled.values(), strict=True), 1):
        path, labels = images[0].path, []
        for name, image in zip(comparison.labelled, images, strict=True):
            names = " = ".join([image.label.name, *image.label.tied]) if image.label else image.error or "no label"
            labels.append([name, names, bool(image.label and image.label.name in comparison.noisy[name])])
        confidence = next((image.label.confidence for image in images if image.label), 0)
        card = {
            "id": number,
            "pieces": [[Path(path).name, False]],
            "score": confidence,
            "answers": [],
            "labels": labels,
        }
        picture = {"picture": gallery.number(images[0].sha256)} if images[0].sha256 else {}
        cards.append(card | picture | {"note": "disagree" if path in disputed else ""})
    return _page("Labelers compared", cards, gallery, comparison.rows)


def _card(results: Mapping[str, Result], gallery: Gallery, noisy: Mapping[str, frozenset[str]]) -> dict[str, Any]:
    """One sentence, highlighted as the first of its `results` has it."""
    first = next(iter(results.values()))

    def answer(by: str, result: Result, concept: Concept) -> dict[str, Any]:
        labels = [*concept.labels, *[None] * len(concept.images)]
        images = [
            [gallery.number(x), label, label in noisy[by]] for x, label in zip(concept.images, labels, strict=False)
        ]
        explained = (span for span in result.spans or () if (span.start, span.end) == (concept.start, concept.end))
        about = {"by": by, "text": concept.text, "start": concept.start, "end": concept.end, "score": concept.score}
        return about | {"parts": next(explained, concept).parts, "images": images}

    chosen = {(concept.start, concept.end) for concept in first.concepts}
    others = [span for span in first.spans or () if (span.start, span.end) not in chosen][:_RUNNERS_UP]
    return {
        "id": first.id,
        "key": hashlib.sha256(as_json(first.text)).hexdigest()[:24],  # the browser keeps marks by this, not by the text
        "pieces": [[text, concept is not None] for text, concept in first.pieces()],
        "note": "" if first.status == "ok" else ": ".join(filter(None, [first.status, first.reason])),
        "score": first.concepts[0].score if first.concepts else 0,
        "answers": [answer(by, result, concept) for by, result in results.items() for concept in result.concepts],
        "others": [[span.text, span.score, span.labels[:5]] for span in others],
    }


def _page(
    title: str,
    cards: list[dict[str, Any]],
    gallery: Gallery,
    summary: Sequence[Mapping[str, Any]] = (),
    markable: bool = False,
) -> Page:
    assets = files(__package__) / "page"
    template, style, script = ((assets / name).read_text("utf-8") for name in ("page.html", "page.css", "page.js"))
    pictures = gallery.entries()
    data = as_json({"cards": cards, "pictures": pictures, "markable": markable})
    html = jinja2.Template(template, autoescape=True).render(
        title=title,
        summary=[{name.replace("_", " "): cell_text(value) for name, value in row.items()} for row in summary],
        markable=markable,
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=data.decode().replace("<", "\\u003c"),
    )
    return Page(html, pictures.count({}))
