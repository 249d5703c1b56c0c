"""Sentences going in and results coming out."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Self

from phraselens.contracts import Failure, Label, Undecodable

if TYPE_CHECKING:
    import numpy as np

StrPath = str | os.PathLike[str]
Status = Literal["ok", "none", "incomplete", "error"]


@dataclass(frozen=True, slots=True)
class Sentence:
    """`tokens` are (start, end) offsets that spans must respect. `problem` says why the input is unusable."""

    text: str
    id: str | int | float = 1
    tokens: Sequence[tuple[int, int]] | None = None
    file: str | None = None
    number: int | None = None
    offset: int | None = None
    problem: str | None = None

    @classmethod
    def from_tokens(cls, tokens: Sequence[str], id: str | int = 1) -> Self:
        offsets, start = [], 0
        for token in tokens:
            offsets.append((start, start + len(token)))
            start += len(token) + 1
        return cls(" ".join(tokens), id, offsets)


@dataclass(frozen=True, slots=True)
class Concept:
    """A span and its evidence. `labels` and `sources` line up with `images`, with None where one has no label.

    `noisy` are those of its labels that draw the penalty, and `parts` what its score is made of.
    `proper` is true for a name. It and `kind` are None from a scorer that does not tell them, such as `paper`.
    """

    text: str
    start: int
    end: int
    score: float
    labels: Sequence[str | None] = ()
    images: Sequence[str] = ()
    parts: Mapping[str, Any] = field(default_factory=dict)
    paper_score: float | None = None
    sources: Sequence[str] = ()
    noisy: Sequence[str] = ()
    proper: bool | None = None
    kind: str | None = None

    def to_dict(self) -> dict[str, Any]:
        fields: dict[str, Any] = {"text": self.text, "start": self.start, "end": self.end, "score": self.score}
        if self.kind is not None:
            fields["proper"] = self.proper
            fields["kind"] = self.kind
        fields["labels"] = list(self.labels)
        fields["images"] = list(self.images)
        if self.sources:
            fields["sources"] = list(self.sources)
        if self.noisy:
            fields["noisy"] = list(self.noisy)
        if self.paper_score is not None:
            fields["paper_score"] = self.paper_score
        fields.update(self.parts)
        return fields

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        parts = dict(fields)
        text, start, end, score = (parts.pop(name) for name in ("text", "start", "end", "score"))
        labels, images = parts.pop("labels", ()), parts.pop("images", ())
        names = tuple(None if label is None else str(label) for label in labels)
        paper = None if (given := parts.pop("paper_score", None)) is None else float(given)
        hashes, sources, noisy = (
            (*map(str, own),) for own in (images, parts.pop("sources", ()), parts.pop("noisy", ()))
        )
        has_a_kind = isinstance(parts.get("kind"), str)  # a number of that name is a part of a user's own scorer
        traits = (bool(parts.pop("proper", None)), parts.pop("kind")) if has_a_kind else (None, None)
        return cls(str(text), int(start), int(end), float(score), names, hashes, parts, paper, sources, noisy, *traits)


@dataclass(frozen=True, slots=True)
class Result:
    """`concepts` are the chosen spans, best first. `runners_up` are the best of the others.

    `spans` are all that were scored, when asked for.
    """

    sentence: Sentence
    status: Status
    concepts: Sequence[Concept] = ()
    reason: str | None = None
    spans: Sequence[Concept] | None = None
    runners_up: Sequence[Concept] = ()

    @property
    def id(self) -> str | int | float:
        return self.sentence.id

    @property
    def text(self) -> str:
        return self.sentence.text

    @property
    def is_sound(self) -> bool:
        return self.status in ("ok", "none")

    @property
    def note(self) -> str:
        """The status and the reason, unless all is well."""
        return "" if self.status == "ok" else ": ".join(filter(None, [self.status, self.reason]))

    def heading(self) -> dict[str, Any]:
        """The fields that come before the spans."""
        sentence = self.sentence
        fields: dict[str, Any] = {"id": sentence.id}
        if sentence.file is not None:
            fields["file"] = sentence.file
        if sentence.number is not None:
            fields |= {"sentence": sentence.number, "offset": sentence.offset}
        fields["text"], fields["status"] = sentence.text, self.status
        return fields

    def to_dict(self) -> dict[str, Any]:
        fields = self.heading()
        if self.reason is not None:
            fields["reason"] = self.reason
        fields["concepts"] = [concept.to_dict() for concept in self.concepts]
        if self.runners_up:
            fields["runners_up"] = [span.to_dict() for span in self.runners_up]
        if self.spans is not None:
            fields["spans"] = [span.to_dict() for span in self.spans]
        return fields

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        place = {"file": fields.get("file"), "number": fields.get("sentence"), "offset": fields.get("offset")}
        return cls(
            Sentence(str(fields["text"]), fields["id"], **place),
            fields["status"],
            [Concept.from_dict(concept) for concept in fields["concepts"]],
            fields.get("reason"),
            [Concept.from_dict(span) for span in fields["spans"]] if "spans" in fields else None,
            [Concept.from_dict(span) for span in fields.get("runners_up", ())],
        )

    def pieces(self) -> list[tuple[str, Concept | None]]:
        """The text cut at the concepts' edges, each piece with the concept that it is."""
        pieces: list[tuple[str, Concept | None]] = []
        end = 0
        for concept in sorted(self.concepts, key=lambda concept: concept.start):
            pieces += [(self.text[end : concept.start], None), (self.text[concept.start : concept.end], concept)]
            end = concept.end
        return [piece for piece in [*pieces, (self.text[end:], None)] if piece[0]]

    def _repr_html_(self) -> str:
        from html import escape

        def highlighted(concept: Concept) -> str:
            kind = f" <sub>{escape(concept.kind)}</sub>" if concept.kind else ""
            return f'<mark title="{concept.score:.3f}">{escape(concept.text)}</mark>{kind}'

        marked = (highlighted(concept) if concept else escape(text) for text, concept in self.pieces())
        note = "" if self.is_sound else f" <small>({escape(f'{self.status}: {self.reason}')})</small>"
        return f'<p dir="auto">{"".join(marked)}{note}</p>'


class Results(list[Result]):
    """A list that a notebook shows as highlighted text."""

    def _repr_html_(self) -> str:
        return "".join(result._repr_html_() for result in self)


@dataclass(frozen=True, slots=True)
class Labelled:
    """`outcome` is None for an image that the labeler has no label for."""

    path: str
    sha256: str | None
    outcome: Label | Undecodable | Failure | None
    is_ranked: bool = False

    @property
    def label(self) -> Label | None:
        return self.outcome if isinstance(self.outcome, Label) else None

    @property
    def top(self) -> list[Label]:
        """The best classes, in order."""
        return [self.label._replace(others=()), *self.label.others] if self.label else []

    @property
    def error(self) -> str | None:
        return _reason_of(self.outcome)

    def to_dict(self) -> dict[str, Any]:
        if self.error:
            return {"path": self.path, "error": self.error}
        fields = {"path": self.path, "sha256": self.sha256, **_class_fields(self.label)}
        return fields | {"top": [*map(_class_fields, self.top)]} if self.is_ranked else fields


@dataclass(frozen=True, slots=True)
class Embedded:
    path: str
    sha256: str | None
    outcome: np.ndarray | Undecodable | Failure

    @property
    def embedding(self) -> np.ndarray | None:
        return None if isinstance(self.outcome, Undecodable | Failure) else self.outcome.astype("float32")

    @property
    def error(self) -> str | None:
        return _reason_of(self.outcome)

    def to_dict(self) -> dict[str, Any]:
        fields = {"path": self.path, "sha256": self.sha256}
        return fields | ({"error": self.error} if self.error else {"embedding": self.embedding})


def _reason_of(outcome: object) -> str | None:
    return outcome.reason if isinstance(outcome, Undecodable | Failure) else None


def _class_fields(label: Label | None) -> dict[str, Any]:
    name, class_id, confidence = label[:3] if label else (None, None, None)
    return {"label": name, "label_id": class_id, "confidence": confidence}


@dataclass(frozen=True)
class Term:
    """`term` is the usual spelling, `score` the mean score, and `labels` the three commonest labels.

    `documents` counts the input records that have it. `mention` is where it stands in the `example`, with its pictures.
    `proper` and `kind` are those that most of its mentions have.
    """

    term: str
    count: int
    score: float
    labels: list[str]
    variants: list[str]
    documents: int
    example: str
    mention: Concept
    proper: bool | None = None
    kind: str | None = None

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "mention"}
