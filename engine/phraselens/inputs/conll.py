"""CoNLL columns: a token a line, its tag last, and a blank line after each sentence."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from phraselens.inputs.lines import Line

_TAG = re.compile(r"O|[BI](-.+)?")


class Block(NamedTuple):
    """One sentence: each token's line and columns."""

    lines: list[Line]
    rows: list[list[str]]

    @property
    def tokens(self) -> list[str]:
        return [row[0] for row in self.rows]


def read_blocks(lines: Iterable[Line]) -> Iterator[Block]:
    block = Block([], [])
    for line in lines:
        row = [cell.strip() for cell in line.text.split("\t" if "\t" in line.text.strip() else " ") if cell.strip()]
        if not row and not line.problem:
            if block.rows:
                yield block
            block = Block([], [])
        elif line.problem or not (row[0] == "-DOCSTART-" or (not block.rows and _is_comment(line.text))):
            block.lines.append(line)
            block.rows.append(row or [""])
    if block.rows:
        yield block


def _is_comment(text: str) -> bool:
    """`# id 7` is a comment; `#` and `#hashtag` with a tag after them are tokens."""
    return text.startswith("# ") and not is_tag(text.split()[-1])


def is_tag(tag: str) -> bool:
    return _TAG.fullmatch(tag) is not None


def tagged_spans(tags: Sequence[str]) -> list[tuple[int, int]]:
    """(first, stop) token numbers of each entity, in IOB1 or IOB2. A malformed tag is outside any."""
    spans: list[tuple[int, int]] = []
    kind = None
    for place, tag in enumerate(tags):
        if tag == "O" or not is_tag(tag):
            kind = None
        elif tag[0] == "I" and tag[2:] == kind:
            spans[-1] = (spans[-1][0], place + 1)
        else:
            kind = tag[2:]
            spans.append((place, place + 1))
    return spans
