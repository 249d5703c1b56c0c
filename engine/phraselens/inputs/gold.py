"""Gold spans, from JSON Lines or CoNLL columns, and the paper's way of sampling them."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from phraselens.errors import UsageError
from phraselens.inputs import conll
from phraselens.inputs.lines import Line, input_error, sound_lines
from phraselens.inputs.sentences import block_sentence, peek_json, row_sentence
from phraselens.inputs.tables import json_rows
from phraselens.records import Sentence, StrPath
from phraselens.text import ATTACHING_SCRIPTS, segment

log = logging.getLogger("phraselens")
Offsets = tuple[int, int]


@dataclass(frozen=True)
class Gold:
    """`spans` are right answers. In a report's marks, `wrong` are wrong ones, and the reader chose those `added`.

    `types` has the kind of each span that was given one.
    """

    sentence: Sentence
    spans: Sequence[Offsets]
    wrong: Sequence[Offsets] | None = None
    added: Sequence[Offsets] = ()
    types: Mapping[Offsets, str] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        text, tokens = self.sentence.text, self.sentence.tokens
        content = {"text": text} if tokens is None else {"tokens": [text[start:end] for start, end in tokens]}
        types = {"types": [*map(self.types.get, self.spans)]} if self.types else {}
        return {"id": self.sentence.id, **content, "gold": self.spans, **types}


def read_gold(path: StrPath, encoding: str = "utf-8") -> list[Gold]:
    is_json, lines = peek_json(sound_lines(Path(path), encoding))
    gold = list((_from_json if is_json else _from_conll)(Path(path), lines))
    if not gold:
        raise UsageError(f"{path} holds no sentence. Give gold JSON Lines, CoNLL columns or a report's marks.")
    return gold


def paper_sample(gold: Iterable[Gold], every: int = 10, pick: int = 10, first: int | None = None) -> list[Gold]:
    """Section 4.1: drop repeats and sentences with no entity of several words, and sort by length.

    Then take the `first` sentences if that is given, else sentence number `pick` out of each `every`.
    """
    if first is None and not 1 <= pick <= every:
        raise UsageError("--sample-pick must be between 1 and --sample-every.")
    distinct: dict[str, Gold] = {}
    for item in gold:
        distinct.setdefault(item.sentence.text, item)
    kept = [item for text, item in distinct.items() if any(len(text[a:b].split()) > 1 for a, b in item.spans)]
    kept.sort(key=lambda item: len(item.sentence.text.split()))
    return kept[:first] if first is not None else kept[pick - 1 :: every]


def _from_json(path: Path, lines: Iterator[Line]) -> Iterator[Gold]:
    shifted = []
    for row in json_rows(lines):
        sentence = row_sentence(row)
        if sentence.problem:
            raise input_error(path, row.line, sentence.problem)
        right, wrong = (
            _offsets(spans, sentence.text) for spans in (row.fields.get("gold"), row.fields.get("wrong", []))
        )
        if right is None or wrong is None:
            cause = '"gold" must be a list of [start, end] pairs inside the text, counted in code points'
            raise input_error(path, row.line, cause)
        if _cuts_a_word(sentence.text, right):
            shifted.append(row.line)
        added = _offsets(row.fields.get("added"), sentence.text) or ()
        types = _types(row.fields.get("types"), row.fields["gold"])
        if types is None:
            raise input_error(path, row.line, '"types" must be a list with a name, or null, for each pair in "gold"')
        yield Gold(sentence, right, wrong if "wrong" in row.fields else None, added, types)
    if shifted:
        cause = "Offsets count code points of the text as it is in the file; no answer can match these"
        log.warning("%s: gold spans cut a word on %d lines, first line %d. %s.", path, len(shifted), shifted[0], cause)


def _offsets(spans: Any, text: str) -> list[Offsets] | None:
    def is_span(span: Any) -> bool:
        is_pair = isinstance(span, list) and len(span) == 2
        return (
            is_pair
            and all(isinstance(at, int | float) and at % 1 == 0 for at in span)
            and 0 <= span[0] < span[1] <= len(text)
        )

    if not isinstance(spans, list) or not all(map(is_span, spans)):
        return None
    return sorted({(int(start), int(end)) for start, end in spans})


def _types(types: Any, spans: list[list[int]]) -> dict[Offsets, str] | None:
    if types is None:
        return {}
    if not isinstance(types, list) or len(types) != len(spans) or not all(isinstance(x, str | None) for x in types):
        return None
    return {(int(start), int(end)): name for (start, end), name in zip(spans, types, strict=True) if name}


def _cuts_a_word(text: str, spans: Sequence[Offsets]) -> bool:
    words = segment(text)
    edges = (edge for span in spans for edge in span if words.is_inside_a_word(edge))
    inside = any(not ATTACHING_SCRIPTS.search(text, edge - 1, edge + 1) for edge in edges)
    return inside or any(text[start].isspace() or text[end - 1].isspace() for start, end in spans)


def _from_conll(path: Path, lines: Iterator[Line]) -> Iterator[Gold]:
    malformed, total = [], 0
    for number, block in enumerate(conll.read_blocks(lines), 1):
        tags = [token.tag for token in block.tokens]
        if json_line := next(
            (line for line in block.lines if line.text.startswith('{"') and "gold" in line.text), None
        ):
            raise input_error(path, json_line.number, "this is gold JSON, but the lines above it are not. Remove them")
        if broken := next((line for line in block.lines if line.problem), None):
            raise input_error(path, broken.number, str(broken.problem))
        total += len(tags)
        malformed += [(line.number, tag) for line, tag in zip(block.lines, tags, strict=True) if not conll.is_tag(tag)]
        if other_scheme := next(
            (entry for entry in malformed[-len(tags) :] if entry[1][:2] in ("E-", "S-", "L-", "U-")), None
        ):
            raise input_error(
                path, other_scheme[0], f"the tag {other_scheme[1]!r} is not IOB1 or IOB2. Convert the file"
            )
        sentence = block_sentence(block, number)
        tokens = sentence.tokens or []
        spans = {(tokens[first][0], tokens[stop - 1][1]): tags[first][2:] for first, stop in conll.tagged_spans(tags)}
        types = {span: name for span, name in spans.items() if name not in ("", "CONCEPT")}
        yield Gold(sentence, list(spans), types=types)
    if len(malformed) > total / 2:
        raise input_error(
            path,
            malformed[0][0],
            "this is neither gold JSON Lines nor CoNLL with an IOB tag last. See docs/scorers.md for both",
        )
    if malformed:
        log.warning(
            "%s: %d malformed tags, the first on line %d, were read as O.", path, len(malformed), malformed[0][0]
        )
