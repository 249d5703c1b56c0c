"""What a page shows of one sentence: for each run, its answers beside their runners-up."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from phraselens.output.formats import as_json
from phraselens.output.gallery import Gallery
from phraselens.output.reasons import what_decided
from phraselens.records import Concept, Result
from phraselens.scoring.registry import entry_with_parts

_MOST_RUNNERS_UP = 9  # one for each digit key


def card_of(results: Mapping[str, Result], gallery: Gallery, noisy: frozenset[str] | None = None) -> dict[str, Any]:
    """`results` go by the name of their run. `noisy` labels stand in for those that the results name."""
    first = next(iter(results.values()))
    return {
        "id": first.id,
        "key": hashlib.sha256(as_json(first.text)).hexdigest()[:24],  # the browser keeps marks by this, not by the text
        "text": first.text,
        "runs": [{"by": name, **_run(result, gallery, noisy)} for name, result in results.items()],
    }


def span_of(span: Concept, gallery: Gallery, noisy: frozenset[str] | None = None) -> dict[str, Any]:
    padding = [None] * len(span.images)
    columns = zip(span.images, [*span.labels, *padding], [*span.sources, *padding], strict=False)
    penalised = span.noisy if noisy is None else noisy
    images = [[gallery.number(image, source), label, label in penalised, source] for image, label, source in columns]
    return {
        "text": span.text,
        "start": span.start,
        "end": span.end,
        "score": span.score,
        "proper": span.proper,
        "kind": span.kind,
        "parts": span.parts,
        "inLogOdds": entry_with_parts(span.parts).parts_are_log_odds,
        "images": images,
    }


def _run(result: Result, gallery: Gallery, noisy: frozenset[str] | None) -> dict[str, Any]:
    scored = {(span.start, span.end): span for span in result.spans or result.runners_up}
    answers = [replace(x, parts=scored.pop((x.start, x.end), x).parts) for x in result.concepts]
    rivals = []
    for span in [*scored.values()][: max(len(result.runners_up), 5)][:_MOST_RUNNERS_UP]:
        place = next((place for place, answer in enumerate(answers) if _overlap(answer, span)), 0)
        why = what_decided(answers[place], span) if answers else f"“{span.text}” scores too little to be an answer."
        rivals.append(span_of(span, gallery, noisy) | {"against": place, "why": why})
    leads = (x.score - max((y.score for y in scored.values() if _overlap(x, y)), default=0) for x in answers)
    return {
        "note": result.note,
        "answers": [span_of(answer, gallery, noisy) for answer in answers],
        "rivals": rivals,
        "lead": min(leads, default=1),  # how sure it is
    }


def _overlap(one: Concept, other: Concept) -> bool:
    return one.start < other.end and other.start < one.end
