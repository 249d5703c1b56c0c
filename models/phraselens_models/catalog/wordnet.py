"""The part of WordNet 3.0 above ImageNet's classes: ancestors, and labels at Watson's level of detail."""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from phraselens_models.catalog import tables
from phraselens_models.errors import ModelUsageError
from phraselens_models.types import Label


class _Synset(NamedTuple):
    parents: list[str]
    lemmas: list[str]
    broad_label: str


@cache
def _synsets() -> dict[str, _Synset]:
    text = files(__package__).joinpath("data/wordnet.tsv").read_text(encoding="utf-8")
    rows = (line.split("\t") for line in text.splitlines())
    return {synset: _Synset(parents.split(), lemmas.split("|"), broad) for synset, parents, lemmas, broad in rows}


@cache
def _by_name() -> dict[str, str]:
    """Broad labels, and the lemmas that have only one sense in the table."""
    senses: dict[str, set[str]] = {}
    for synset, entry in _synsets().items():
        for lemma in entry.lemmas:
            senses.setdefault(lemma.casefold(), set()).add(synset)
    return {lemma: ids.pop() for lemma, ids in senses.items() if len(ids) == 1} | _broad_ids()


@cache
def _broad_labels() -> dict[str, str]:
    """Noisy classes roll up to their noisy label, so that the penalty survives."""
    noisy = {synset: name for name, ids in tables.NOISY_CLASSES.items() for synset in ids}
    return noisy | {synset: entry.broad_label for synset, entry in _synsets().items() if entry.broad_label}


@cache
def _broad_ids() -> dict[str, str]:
    return {name: synset for synset, name in reversed(_broad_labels().items())}


def _upwards(synset: str | None) -> list[str]:
    """A synset and its ancestors, nearest first."""
    chain = [synset] if synset and synset in _synsets() else []
    for member in chain:
        chain += [parent for parent in _synsets()[member].parents if parent not in chain]
    return chain


def _chain_of(label: Label) -> list[str]:
    return _upwards(label.id or _by_name().get(label.name.casefold()))


def names_above(label: Label) -> set[str]:
    """Every name of a label and of its ancestors, case-folded."""
    entries = [_synsets()[synset] for synset in _chain_of(label)]
    names = {label.name, *(name for entry in entries for name in (*entry.lemmas, entry.broad_label) if name)}
    return {name.casefold() for name in names}


def lineage(label: Label) -> list[str]:
    """The broad labels above a label, broadest first."""
    names = (_synsets()[synset].broad_label for synset in reversed(_chain_of(label)))
    return [name for name in dict.fromkeys(names) if name and name != label.name]


def broaden(classes: Sequence[Label]) -> tuple[list[Label], list[int]]:
    """The broad classes, and which of them each class falls under. A class under none stays as it is."""
    if not any(label.id in _synsets() for label in classes):
        raise ModelUsageError("+broad needs a model whose classes are WordNet ids, as ImageNet's are. Leave it out.")
    broad, ids = _broad_labels(), _broad_ids()
    groups: dict[Label, int] = {}
    members = []
    for label in classes:
        name = next((broad[synset] for synset in _upwards(label.id) if synset in broad), label.name)
        members.append(groups.setdefault(Label(name, ids.get(name, label.id)), len(groups)))
    return list(groups), members
