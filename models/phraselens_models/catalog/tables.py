"""ImageNet's classes by head size, and the classes that stand for the paper's noisy labels."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from phraselens_models.types import Label

# Keyed by WordNet id because names mislead: "machine" is also a car, and "monitor" a lizard.
NOISY_CLASSES = {
    "computer": (
        "n03082979",  # computer
        "n03196324",  # digital computer
        "n03918480",  # personal computer
        "n03985232",  # portable computer
        "n03180011",  # desktop computer
        "n03642806",  # laptop
        "n03832673",  # notebook
        "n03485407",  # hand-held computer
        "n04152593",  # screen
        "n03782006",  # monitor
        "n03085219",  # computer monitor
        "n03085602",  # computer screen
        "n06359193",  # web site
    ),
    "newspaper": ("n03822171", "n06267145", "n06785654"),  # the object, the publication, crossword puzzle
    "machine": ("n03699975", "n02977058", "n04525305", "n04243546"),  # machine; cash, vending and slot machines
    "map": ("n03720163",),
    "autoradiograph": ("n02762371", "n04042358"),  # autoradiograph, radiogram
    "window": ("n04587648", "n04588739", "n04589890", "n04590129"),  # two senses, window screen, window shade
    "apparatus": ("n02727825", "n03857828"),  # apparatus, oscilloscope
    "print media": (
        "n06263609",  # print media
        "n06595351",  # magazine
        "n07248320",  # book jacket
        "n07565083",  # menu
        "n03291819",  # envelope, the usual label of text on white
    ),
    "lines": ("n13863771", "n04118776"),  # line, ruler
    "comic book": ("n06596364",),
}
NOISY_LABELS = tuple(NOISY_CLASSES)

_HEADS = {
    1000: "imagenet",
    11221: "imagenet21k_miil",
    11821: "imagenet12k",
    21841: "imagenet22k",
    21842: "imagenet22k_ms",
    21843: "imagenet21k_goog",
}


def is_wordnet_id(text: str) -> bool:
    return re.fullmatch(r"n\d{8}", text) is not None


def imagenet_ids(head_size: int) -> list[str] | None:
    """The WordNet ids of an ImageNet head of this size, in the order of its outputs."""
    return _timm_table(f"{_HEADS[head_size]}_synsets.txt") if head_size in _HEADS else None


@cache
def imagenet_lemmas() -> dict[str, list[str]]:
    rows = (line.split("\t") for line in _timm_table("imagenet_synset_to_lemma.txt"))
    return {class_id: lemmas.split(", ") for class_id, lemmas in rows}


def imagenet_classes(ids: Sequence[str]) -> list[Label]:
    lemmas = imagenet_lemmas()
    return unique_names([Label(lemmas.get(class_id, [class_id])[0], class_id) for class_id in ids])


def default_classes() -> list[Label]:
    """ImageNet-1k's classes, which the default model has."""
    return imagenet_classes(_timm_table("imagenet_synsets.txt"))


def unique_names(classes: Sequence[Label]) -> list[Label]:
    """Classes that share a name, like the two cranes, get their id after it."""
    uses = Counter(label.name for label in classes)
    return [label if uses[label.name] == 1 else Label(f"{label.name} ({label.id})", label.id) for label in classes]


def noisy_names(wanted: Iterable[str], classes: Iterable[Label] = ()) -> frozenset[str]:
    """The printed labels that `wanted` covers: those names, and the classes that they stand for or give by id."""
    names = set(wanted)
    ids = names.union(*(NOISY_CLASSES.get(name, ()) for name in names))
    return frozenset(names | {label.name for label in classes if label.id in ids})


def _timm_table(filename: str) -> list[str]:
    # Read in place: importing timm takes seconds, which a fully stored run should not pay.
    return Path(str(distribution("timm").locate_file(f"timm/data/_info/{filename}"))).read_text("utf-8").splitlines()
