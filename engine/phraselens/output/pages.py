"""Evidence as one self-contained HTML page: a card for each sentence or image."""

import base64
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2

from phraselens.output.formats import as_json, cell_text
from phraselens.output.gallery import Gallery, gallery_of
from phraselens.records import Concept, Result
from phraselens.sources import image_files
from phraselens.sources.base import Source
from phraselens.store.folder import Store, StrPath
from phraselens_models import Label, tables

if TYPE_CHECKING:
    from phraselens.evaluation.comparison import LabelComparison, RunComparison
    from phraselens.evaluation.scorers import Evaluation
    from phraselens.pipeline.extractor import Extractor

_RUNNERS_UP = 5


@dataclass(frozen=True)
class Page:
    """`missing_images` counts the images that the source no longer has."""

    html: str
    missing_images: int

    def save(self, path: StrPath) -> None:
        Path(path).write_text(self.html, encoding="utf-8")


def report(
    results: Iterable[Result],
    source: Source | str,
    *,
    noisy_labels: Iterable[str] = tables.NOISY_LABELS,
    classes: Iterable[Label] | None = None,
    store: Store | StrPath | None = None,
) -> Page:
    """Each sentence with its concepts and their images. `classes` are the labeler's; by default ImageNet-1k's."""
    gallery = gallery_of(source, Store.of(store))
    noisy = tables.noisy_names(noisy_labels, tables.default_classes() if classes is None else classes)
    cards = [_card({"": result}, gallery, {"": noisy}) for result in results]
    return _page("Concept expressions", cards, gallery, markable=True)


def evaluation_page(evaluations: Sequence["Evaluation"], extractor: "Extractor") -> Page:
    gallery, cards = gallery_of(extractor.source, extractor.store), []
    shown = [run for run in evaluations if any(result.spans is not None for result in run.results)] or evaluations
    for place, gold in enumerate(evaluations[0].gold):
        results = {run.scorer: run.results[place] for run in shown}
        card = _card(results, gallery, dict.fromkeys(results, extractor.noisy))
        for answer in card["answers"]:
            answer["verdict"] = "right" if (answer["start"], answer["end"]) in gold.spans else "wrong"
        cards.append(card | {"gold": [gold.sentence.text[start:end] for start, end in gold.spans]})
    return _page("Evaluation", cards, gallery, [{"scorer": run.scorer, **run.figures} for run in evaluations])


def run_comparison_page(comparison: "RunComparison", extractors: Mapping[str, "Extractor"]) -> Page:
    first = next(iter(extractors.values()))
    gallery, noisy = gallery_of(first.source, first.store), {name: run.noisy for name, run in extractors.items()}
    sentences = zip(*comparison.results.values(), strict=True)
    cards = [_card(dict(zip(comparison.results, results, strict=True)), gallery, noisy) for results in sentences]
    return _page("Labelers compared", cards, gallery, comparison.rows)


def label_comparison_page(comparison: "LabelComparison") -> Page:
    gallery, cards = Gallery(lambda path: image_files.read(image_files.Location(path))), []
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
        picture = {"picture": gallery.number(path)} if images[0].sha256 else {}
        cards.append(card | picture | {"note": "disagree" if path in disputed else ""})
    return _page("Labelers compared", cards, gallery, comparison.rows)


def _card(results: Mapping[str, Result], gallery: Gallery, noisy: Mapping[str, frozenset[str]]) -> dict[str, Any]:
    """One sentence, highlighted as the first of its `results` has it."""
    first = next(iter(results.values()))

    def answer(by: str, result: Result, concept: Concept) -> dict[str, Any]:
        gallery.note(result, concept)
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
    key = hashlib.sha256(as_json(cards)).hexdigest()[:16]
    data = as_json({"cards": cards, "pictures": gallery.entries(), "markable": markable, "key": key})
    html = jinja2.Template(template, autoescape=True).render(
        title=title,
        summary=[{name.replace("_", " "): cell_text(value) for name, value in row.items()} for row in summary],
        markable=markable,
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=data.decode().replace("<", "\\u003c"),
    )
    return Page(html, gallery.missing)
