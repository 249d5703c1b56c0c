"""Evidence as one self-contained HTML page: a card for each sentence, image or term."""

import base64
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from phraselens.contracts import ImageRef, Location
from phraselens.evaluation.comparison import LabelComparison, RunComparison
from phraselens.evaluation.estimates import differences
from phraselens.evaluation.judging import Evaluation
from phraselens.output.cards import card_of, span_of
from phraselens.output.destination import open_destination
from phraselens.output.formats import as_json
from phraselens.output.gallery import Gallery
from phraselens.output.plot import plots_of
from phraselens.output.reasons import PARTS
from phraselens.output.tables import cell_text
from phraselens.pipeline.extractor import Extractor
from phraselens.records import Concept, Result, StrPath, Term
from phraselens.sources.files import read
from phraselens.text import Words, segment

_SCRIPTS = ("elements.js", "marks.js", "cards.js", "page.js")
Tables = Mapping[str, Iterable[Mapping[str, Any]]]


@dataclass(frozen=True)
class Page:
    """`missing_images` counts the images that the source no longer has."""

    html: str
    missing_images: int

    def save(self, path: StrPath) -> None:
        with open_destination(Path(path)) as destination:
            destination.write(self.html)


def results_page(results: Iterable[Result], gallery: Gallery, noisy: frozenset[str], insist: bool) -> Page:
    """`noisy` labels serve for the results of version 0.1.0, which name none, and for all if they `insist`."""
    cards = []
    for result in results:
        is_early = any(concept.images and not concept.sources for concept in result.concepts)
        card, words = card_of({"": result}, gallery, noisy if insist or is_early else None), segment(result.text)
        # A selection grows to whole words, or to where a concept ends inside one.
        starts = sorted({*words.starts, *_edges_inside(words, result.concepts)})
        ends = sorted({*words.ends, *_edges_inside(words, result.concepts)})
        cards.append(card | {"starts": starts, "ends": ends})
    return _page("Concept expressions", cards, gallery, markable=True)


def _edges_inside(words: Words, concepts: Sequence[Concept]) -> list[int]:
    edges = (edge for concept in concepts for edge in (concept.start, concept.end))
    return [edge for edge in edges if words.is_inside_a_word(edge)]


def glossary_page(terms: Iterable[Term], gallery: Gallery) -> Page:
    cards = [
        {"id": rank, "text": term.example, "term": term.to_dict(), "mention": span_of(term.mention, gallery)}
        for rank, term in enumerate(terms, 1)
    ]
    return _page("Glossary", cards, gallery, glossary=True)


def evaluation_page(evaluations: Sequence[Evaluation], extractor: Extractor) -> Page:
    gallery, cards = Gallery.of(extractor.source), []
    shown = [run for run in evaluations if any(result.spans is not None for result in run.results)] or evaluations
    for place, gold in enumerate(evaluations[0].gold):
        card = card_of({run.scorer: run.results[place] for run in shown}, gallery)
        for run, evaluation in zip(card["runs"], shown, strict=True):
            run["isMiss"] = evaluation.is_miss(place)
            for answer in (*run["answers"], *run["rivals"]):
                answer["verdict"] = "right" if (answer["start"], answer["end"]) in gold.spans else "wrong"
        cards.append(card | {"gold": [gold.sentence.text[start:end] for start, end in gold.spans]})
    rows = [{"scorer": run.scorer, **run.figures} for run in evaluations]
    tables = {"": rows, "Paired differences": differences(rows)}
    return _page("Evaluation", cards, gallery, tables, scorers=[run.scorer for run in shown])


def comparison_page(comparison: LabelComparison | RunComparison) -> Page:
    if isinstance(comparison, LabelComparison):
        return _label_comparison_page(comparison)
    gallery, sentences = Gallery.of(comparison.source), zip(*comparison.results.values(), strict=True)
    cards = [card_of(dict(zip(comparison.results, results, strict=True)), gallery) for results in sentences]
    return _page("Labelers compared", cards, gallery, comparison.tables())


def _label_comparison_page(comparison: LabelComparison) -> Page:
    by_hash = {
        x.sha256: ImageRef(x.sha256, "", origin=x.path) for x in next(iter(comparison.labelled.values())) if x.sha256
    }
    gallery, cards = Gallery(lambda *_: by_hash, lambda image: read(Location(image.origin))), []
    disputed = {row["path"] for row in comparison.disagreements()}
    for number, images in enumerate(zip(*comparison.labelled.values(), strict=True), 1):
        path, labels = images[0].path, []
        for name, image in zip(comparison.labelled, images, strict=True):
            names = " = ".join([image.label.name, *image.label.tied]) if image.label else image.error or "no label"
            labels.append([name, names, bool(image.label and image.label.name in comparison.noisy[name])])
        confidence = next((image.label.confidence for image in images if image.label), 0)
        card = {"id": number, "text": Path(path).name, "score": confidence, "labels": labels}
        picture = {"picture": gallery.number(images[0].sha256)} if images[0].sha256 else {}
        cards.append(card | picture | {"note": "disagree" if path in disputed else ""})
    return _page("Labelers compared", cards, gallery, comparison.tables(), plots=plots_of(comparison.rows))


def _page(
    title: str, cards: list[dict[str, Any]], gallery: Gallery, tables: Tables | None = None, **parts: Any
) -> Page:
    """`parts` are what the template shows only on some pages."""
    assets = files(__package__) / "page"
    template, style, *scripts = ((assets / name).read_text("utf-8") for name in ("page.html", "page.css", *_SCRIPTS))
    pictures, script = gallery.entries(), "\n".join(['"use strict";', *scripts])
    data = as_json({"cards": cards, "pictures": pictures, "partNames": PARTS, "markable": "markable" in parts})
    cells = {
        heading: [{name.replace("_", " "): cell_text(value) for name, value in row.items()} for row in rows]
        for heading, rows in (tables or {}).items()
    }
    html = jinja2.Template(template, autoescape=True).render(
        title=title,
        tables=cells,
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=data.decode().replace("<", "\\u003c"),
        **parts,
    )
    return Page(html, pictures.count({}))
