"""Tagging the terms of a list, with no model."""

import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from phraselens.contracts import Needs
from phraselens.errors import UsageError
from phraselens.inputs.term_lists import read_terms
from phraselens.pipeline.choose import Choice, Kinds, Top
from phraselens.pipeline.finder import Finder
from phraselens.pipeline.observe import Observer
from phraselens.pipeline.steps import Pipeline
from phraselens.proposing.term_list import TermList
from phraselens.records import StrPath
from phraselens.scoring.registry import Defaults
from phraselens.sources.base import NoSource
from phraselens.sources.collection.index_files import caption_tables
from phraselens.store.folder import store_folder
from phraselens_models.streams import without_cycle_collection

_DEFAULTS = Defaults(top=None, runners_up=0)
_NOTHING = Needs(images=0, labels=False)


class TermTagger(Finder):
    """`terms` are a file, a list of terms, or terms with their further variants.

    A term is also found in another case or number, and with or without hyphens and possessives.
    Of terms that overlap, the one with more words wins, and then the earlier. Results list them in that order.
    """

    columns = ("term",)

    def __init__(self, terms: StrPath | Iterable[str] | Mapping[str, Iterable[str]], encoding: str = "utf-8") -> None:
        self._files: list[StrPath] = []
        if isinstance(terms, str | os.PathLike):
            self._files.append(Path(terms))
            terms = read_terms(terms, encoding)
        variants = terms if isinstance(terms, Mapping) else dict.fromkeys(terms, ())
        spellings = [(term, term) for term in variants]
        spellings += [(variant, term) for term in variants for variant in variants[term]]
        self._digest = hashlib.sha256(ascii(spellings).encode()).hexdigest()
        with without_cycle_collection():
            term_list = TermList(spellings)
        source = NoSource()
        self._pipeline = Pipeline(term_list, Observer(source, source.start(), _NOTHING))

    def choice(
        self, top: Top, min_score: float | None, explain: bool, runners_up: int | None, kinds: Kinds = None
    ) -> Choice:
        if min_score is not None or explain or runners_up:
            raise UsageError("A list of terms scores nothing. Leave out --min-score, --explain and --runners-up.")
        return Choice.of(_DEFAULTS, top, runners_up=runners_up, kinds=kinds)

    def pipeline(self, *, labels: bool = True) -> Pipeline:
        return self._pipeline  # it searches nothing, so one run leaves no trace in it

    def identity(self) -> object:
        return self._digest

    def files(self) -> Sequence[StrPath]:
        return [*self._files, *caption_tables(store_folder(None))]
