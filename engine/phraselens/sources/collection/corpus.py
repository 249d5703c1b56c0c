"""A body of the user's own text, read for its phrase counts."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from phraselens.errors import UsageError
from phraselens.inputs.lines import read_lines, suffix_of
from phraselens.inputs.sentences import read_sentences, split_records
from phraselens.sources.files import walk
from phraselens.text import STOP, spaced_words
from phraselens_models.images.decoding import IMAGE_SUFFIXES

_PROSE = (".txt", ".text", ".md", ".conll", ".conllu")
_TABLES = (".jsonl", ".ndjson", ".csv", ".tsv")


def corpus_files(root: Path) -> list[str]:
    if not root.is_dir():
        return [str(root)]
    return [path for path in walk(str(root)) if suffix_of(Path(path)) in (*_PROSE, *_TABLES, ".parquet")]


def is_corpus(root: Path, encoding: str) -> bool:
    """Whether it is plainly text. A table that names images, or Parquet, may be a collection that lacks them."""
    files = [Path(path) for path in corpus_files(root)]
    tables = (path for path in files if suffix_of(path) in _TABLES)
    openings = (line.text.lower() for path in tables for line in islice(read_lines(path, encoding), 5))
    is_text = all(suffix_of(path) in _PROSE + _TABLES for path in files)
    return bool(files) and is_text and not any(suffix in line for line in openings for suffix in IMAGE_SUFFIXES)


def sentences_of(files: list[str], column: str | None, encoding: str) -> Iterator[str]:
    """The words of each sentence, so that a count does not depend on how the text was cut into lines or records."""
    for path in map(Path, files):
        own_column = None if suffix_of(path) in _PROSE else column
        for record in read_sentences(path, text_column=own_column, encoding=encoding):
            if record.problem:
                raise UsageError(f"{path}, line or id {record.id}: {record.problem}.")
            if STOP in (words := spaced_words(record.text)).split():
                yield from (spaced_words(sentence.text) for sentence in split_records([record]))
            else:
                yield words
