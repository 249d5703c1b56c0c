"""CoNLL columns and CoNLL-U: a token a line, and a blank line after each sentence. Also spaCy's token|tag lines."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from phraselens.inputs.lines import Line

_TAG = re.compile(r"O|[BI](-.+)?")
_ANY_SCHEME = re.compile(r"O|[BIESLU](-.+)?")
_NUMBER = re.compile(r"\d+([-.]\d+)?")
_CONLLU_COLUMNS = 10


class Token(NamedTuple):
    text: str
    tag: str
    has_space_after: bool = True


class Block(NamedTuple):
    """One sentence: each token and its line."""

    lines: list[Line]
    tokens: list[Token]
    id: str | None = None


class _Row(NamedTuple):
    line: Line
    cells: list[str]


def read_blocks(lines: Iterable[Line]) -> Iterator[Block]:
    widths, is_numbered = Counter[int](), None
    for rows, identifier in _sentences(lines):
        firsts = [row.cells[0] for row in rows]
        is_counting = all(map(_NUMBER.fullmatch, firsts)) and firsts[0].partition("-")[0] in ("0", "1")
        counts = is_counting and all(len(row.cells) > 1 for row in rows)
        if is_numbered is None and len(rows) > 1:
            is_numbered = counts
        if counts and (is_numbered or len(rows[0].cells) == _CONLLU_COLUMNS):
            yield _numbered(rows)._replace(id=identifier)
            continue
        widths.update(len(row.cells) for row in rows)
        usual = min(widths, key=lambda width: (-widths[width], width))
        tokens = [Token(cells[0], cells[-1] if len(cells) > 1 else "") for _, cells in rows]
        yield Block([_checked(row, usual) for row in rows], tokens, identifier)


def _sentences(lines: Iterable[Line]) -> Iterator[tuple[list[_Row], str | None]]:
    rows: list[_Row] = []
    identifier = None
    for line in lines:
        cells = [cell.strip() for cell in line.text.split("\t" if "\t" in line.text.strip() else " ") if cell.strip()]
        is_piped = bool(cells) and all("|" in cell and _ANY_SCHEME.fullmatch(cell.rpartition("|")[2]) for cell in cells)
        if not cells and not line.problem:
            if rows:
                yield rows, identifier
            rows, identifier = [], None
        elif is_piped and len(cells) > 1:
            yield [_Row(line, cell.rsplit("|", min(2, cell.count("|")))) for cell in cells], None
        elif not (line.problem or rows) and _is_comment(line.text):
            identifier = found[1] if (found := re.match(r"# ?sent_id ?= ?(\S+)", line.text)) else identifier
        elif line.problem or cells[0] != "-DOCSTART-":
            rows.append(_Row(line, cells[0].split("|") if is_piped else cells or [""]))
    if rows:
        yield rows, identifier


def _is_comment(text: str) -> bool:
    """`# id 7` and `# text = I` are comments; `#` and `#hashtag` with a tag after them are tokens."""
    return bool(re.match(r"# ?[\w. ]+ ?= ", text)) or (text.startswith("# ") and not is_tag(text.split()[-1]))


def _checked(row: _Row, usual_width: int) -> Line:
    if len(row.cells) <= usual_width or row.line.problem or "\t" in row.line.text.strip():
        return row.line
    cause = f"it has {len(row.cells)} columns where others have {usual_width}"
    return row.line._replace(problem=f"{cause}. If a token holds a space, separate the columns with tabs")


def _numbered(rows: list[_Row]) -> Block:
    """The token is in the second column. In CoNLL-U, `1-2` is a token as written and `1.1` is no token."""
    block, covered = Block([], []), -1
    for line, (number, token, *rest) in rows:
        if "." in number or int(number.partition("-")[0]) <= covered:
            continue
        covered = int(number.rpartition("-")[2])
        notes = dict(note.partition("=")[::2] for note in rest[-1].split("|")) if rest else {}
        if len(rest) + 2 == _CONLLU_COLUMNS:
            tag = next((notes[name] for name in ("NE", "NER", "ner", "name") if name in notes), "")
        else:
            tag = next(filter(_ANY_SCHEME.fullmatch, rest), "")
        block.lines.append(line)
        block.tokens.append(Token(token, tag, notes.get("SpaceAfter") != "No"))
    return block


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
