"""Sentences from text, JSON Lines, CSV, TSV, Parquet and CoNLL files."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, dropwhile, groupby, pairwise
from pathlib import Path

from phraselens import text
from phraselens.errors import UsageError, did_you_mean, missing_file
from phraselens.inputs import conll, tables
from phraselens.inputs.lines import STDIN, Line, read_lines, suffix_of
from phraselens.inputs.tables import Row, column_key
from phraselens.records import Sentence, StrPath
from phraselens_models.streams import batched

FORMS = ("text", "jsonl", "csv", "tsv", "parquet", "conll")
TEXT_COLUMNS = ("text", "sentence", "caption")
_FORM_BY_SUFFIX = (
    tables.FORMATS | {".json": "jsonl"} | dict.fromkeys((".conll", ".conllu", ".iob", ".iob2", ".bio"), "conll")
)
_SENTENCE_END = re.compile(r"""[.!?…:。！？।]["'”’)\]»]*$""")
_LEAST_WIDTH = 20


@dataclass(frozen=True)
class SentencesInFiles(Iterator[Sentence]):
    """Sentences that know their files, so that no output replaces those."""

    sentences: Iterator[Sentence]
    files: Sequence[Path]

    def __iter__(self) -> Iterator[Sentence]:
        return self.sentences

    def __next__(self) -> Sentence:
        return next(self.sentences)


def read_sentences(
    *paths: StrPath,
    form: str | None = None,
    text_column: str | None = None,
    id_column: str | None = None,
    encoding: str = "utf-8",
    split: bool = False,
) -> Iterator[Sentence]:
    """Stream the sentences of files, with `-` for standard input. An unusable line has a `problem`.

    `form` is one of FORMS, and by default follows the suffix. With `split`, each record is prose.
    """
    if form is not None and form not in FORMS:
        raise UsageError(f"Unknown input format {form!r}. {did_you_mean(form, FORMS)}Use {', '.join(FORMS)}.")
    files = [Path(path) for path in paths]
    for path in files:
        if path != STDIN and (path.is_dir() or not path.exists()):
            raise missing_file(path)

    def sentences() -> Iterator[Sentence]:
        for path in files:
            for sentence in _read_file(path, form, text_column, id_column, encoding, split):
                yield replace(sentence, file=str(path)) if len(files) > 1 else sentence

    return SentencesInFiles(split_records(sentences()) if split else sentences(), files)


def split_records(records: Iterable[Sentence]) -> Iterator[Sentence]:
    for record in records:
        if record.problem or record.tokens is not None:
            yield replace(record, number=1, offset=0)
            continue
        for number, (offset, sentence) in enumerate(text.split_sentences(record.text), 1):
            yield replace(record, text=sentence, number=number, offset=offset)


def peek_json(lines: Iterator[Line]) -> tuple[bool, Iterator[Line]]:
    """Whether the lines are JSON Lines, judged by the first that is not blank, and those lines again."""
    first = next(dropwhile(lambda line: not line.problem and not line.text.strip(), lines), None)
    if first is None:
        return False, lines
    is_json = first.text.replace(" ", "").startswith('{"') or tables.JSON_ARRAY.match(first.text)
    return bool(is_json), chain([first], lines)


def _read_file(
    path: Path, form: str | None, text_column: str | None, id_column: str | None, encoding: str, prose: bool
) -> Iterator[Sentence]:
    form = form or _FORM_BY_SUFFIX.get(suffix_of(path))
    wanted = [column_key(text_column)] if text_column else TEXT_COLUMNS
    if form in ("csv", "tsv", "parquet", "jsonl"):
        rows = tables.read_rows(path, wanted, encoding, form)
    else:
        is_json, lines = peek_json(read_lines(path, encoding))
        if form == "conll":
            yield from (block_sentence(block, number) for number, block in enumerate(conll.read_blocks(lines), 1))
            return
        if form == "text" or not is_json:
            if text_column or id_column:
                raise UsageError(f"{path} is read as plain text, which has no columns. Add --input-format csv.")
            for number, content, problem in _paragraphs(lines) if prose else lines:
                if problem or content.strip():
                    yield Sentence(content, number, problem=problem)
            return
        rows = tables.json_rows(lines)
    for row in rows:
        if form in ("csv", "tsv", "parquet") and not row.problem:
            _require_columns(path, row, wanted, [column_key(id_column)] if id_column else [])
        yield row_sentence(row, wanted, id_column)


def _require_columns(path: Path, row: Row, *choices: Sequence[str]) -> None:
    for names in choices:
        if names and not any(name in row.fields for name in names):
            near = did_you_mean(names[0], row.fields)
            raise UsageError(f"{path} has no column {names[0]!r}. {near}Its columns are: {', '.join(row.fields)}.")


def _paragraphs(lines: Iterable[Line]) -> Iterator[Line]:
    """Join the lines of wrapped prose."""
    for is_text, run in groupby(lines, lambda line: bool(line.text.strip()) and not line.problem):
        for block in batched(run, 1000 if is_text else 1):
            ends = [place for place, carries_on in enumerate(_carries_on(block), 1) if not carries_on]
            for first, stop in pairwise([0, *ends, len(block)]):
                yield block[first]._replace(text="\n".join(line.text for line in block[first:stop]))


def _carries_on(block: list[Line]) -> Iterator[bool]:
    """Whether each line but the last is carried on: in lower case, or since the next word had no room on it."""
    texts = [line.text.strip() for line in block]
    width = max(map(len, texts))
    is_prose = width >= _LEAST_WIDTH and _SENTENCE_END.search(texts[-1])  # unlike a list of titles
    for line, following in pairwise(texts):
        is_full = is_prose and len(line) + 1 + len(following.split()[0]) > 0.85 * width
        is_open = not _SENTENCE_END.search(line) or text.is_abbreviation(line.split()[-1].removesuffix("."))
        yield following[0].islower() or bool(is_full and is_open)


def block_sentence(block: conll.Block, number: int) -> Sentence:
    problem = next((f"line {line.number}: {line.problem}" for line in block.lines if line.problem), None)
    content, offsets = "", []
    for token in block.tokens:
        offsets.append((len(content), len(content) + len(token.text)))
        content += token.text + " " * token.has_space_after
    return Sentence(content.removesuffix(" "), block.id or number, offsets, problem=problem)


def row_sentence(row: Row, wanted: Sequence[str] = TEXT_COLUMNS, id_column: str | None = None) -> Sentence:
    given = row.fields.get(column_key(id_column or "id"))
    is_plain = isinstance(given, str | int) or (isinstance(given, float) and math.isfinite(given))
    identifier = row.line if given in (None, "") else given if is_plain else str(given)
    content = next((row.fields[name] for name in wanted if name in row.fields), None)
    if isinstance(content, str):
        return Sentence(content, identifier)
    tokens = row.fields.get("tokens")
    if content is None and isinstance(tokens, list) and all(isinstance(token, str) for token in tokens):
        return replace(Sentence.from_tokens(tokens), id=identifier)
    return Sentence("", identifier, problem=row.problem or f"there is no text in a field {wanted[0]!r}")
