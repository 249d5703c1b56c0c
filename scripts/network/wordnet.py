"""WordNet 3.0, as Debian's wordnet-base has it: the class of each noun synset, and its adjectives."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from phraselens.defaults import KINDS

FOLDER = Path("/usr/share/wordnet")
EMPTY, UNCLEAR = "empty", "unclear"
NAME_CLASSES = ("named person", "named place", "named organisation", "name")
CLASSES = (None, *KINDS, EMPTY, *NAME_CLASSES, UNCLEAR)  # the shipped dictionaries hold places in this list
CONCRETE = ("animal", "plant", "food", "body", "substance", "object")

# The lexicographers' files for nouns, which begin at number 3.
_GROUPS = (  # noqa: SIM905
    "Tops act animal artifact attribute body cognition communication event feeling food group location motive object "
    "person phenomenon plant possession process quantity relation shape state substance time"
).split()
CLASS_OF_GROUP = {group: group for group in ("animal", "body", "food", "object", "person", "plant", "substance")}
CLASS_OF_GROUP |= {"artifact": "object", "location": "place", "quantity": EMPTY, "time": EMPTY}
# These overrule the group, for all that lies below them. Each is a lemma and the number of its sense.
_BRANCHES = {
    "place": "building.1 room.1 facility.1 establishment.4 housing.1 road.1 building_complex.1 geological_formation.1 "
    "body_of_water.1 land.4 geographical_area.1 workplace.1 forest.1 area.5 location.1",
    "organisation": "organization.1 assembly.4",
    "event": "social_event.1 holiday.2 meeting.1 war.1 battle.1 vote.2 accident.1 disaster.2 celebration.1",
    "work": "writing.2 publication.1 musical_composition.1 art.1 movie.1 print_media.1 broadcast.2 song.1",
    "substance": "drug.1 cleansing_agent.1 building_material.1",
    "food": "beverage.1 food.1 edible_fruit.1",
    "person": "person.1 people.1",
    "animal": "animal.1",
    "plant": "plant.2",
    "object": "artifact.1",
}
_TOO_WIDE = ("artifact.1", "people.1", "location.1")  # only these synsets themselves
# Nouns that denote nothing by themselves.
_EMPTY_SENSES = (
    "way.1 way.2 thing.1 thing.2 thing.3 thing.4 thing.5 thing.8 thing.12 kind.1 type.1 part.1 part.2 part.3 fact.1 "
    "fact.2 case.1 example.1 matter.1 rest.1 end.1 end.2 number.1 amount.2 amount.3 percentage.1 moment.1 front.4 "
    "beginning.2 majority.1 total.1 stuff.2 middle.1 regard.1 respect.1 couple.4 bunch.1"
)


class Synset(NamedTuple):
    offset: str
    group: int
    lemmas: list[str]
    parents: list[str]
    is_instance: bool
    gloss: str


def _lines(name: str) -> list[str]:
    return [line for line in (FOLDER / name).read_text().splitlines() if not line.startswith(" ")]


def _synsets(part: str) -> Iterator[Synset]:
    for line in _lines(f"data.{part}"):
        head, _, gloss = line.partition("|")
        offset, group, _, count, *rest = head.split()
        stop = 2 * int(count, 16)
        lemmas = [lemma.replace("_", " ").partition("(")[0] for lemma in rest[:stop:2]]
        pointers = rest[stop + 1 :]
        parents = [pointers[at + 1] for at, symbol in enumerate(pointers) if symbol in ("@", "@i")]
        yield Synset(offset, int(group), lemmas, parents, "@i" in pointers, gloss.strip())


def _senses(part: str) -> dict[str, list[str]]:
    """Each lemma's synsets, the commonest first."""
    entries = (line.split() for line in _lines(f"index.{part}"))
    return {entry[0].replace("_", " "): entry[-int(entry[2]) :] for entry in entries}


class WordNet:
    def __init__(self) -> None:
        self.nouns = {synset.offset: synset for synset in _synsets("noun")}
        self.senses = _senses("noun")
        self._branches = {self._offset(x): kind for kind, senses in _BRANCHES.items() for x in senses.split()}
        self._too_wide = set(map(self._offset, _TOO_WIDE))
        self._empty = set(map(self._offset, _EMPTY_SENSES.split()))

    @cached_property
    def classes(self) -> dict[str, str]:
        return {offset: self._class_of(synset) for offset, synset in self.nouns.items()}

    @cached_property
    def uses(self) -> Counter[tuple[str, str]]:
        """How often people tagged each lemma in each sense."""
        uses = Counter[tuple[str, str]]()
        for key, sense, count in map(str.split, _lines("cntlist.rev")):
            lemma, _, details = key.replace("_", " ").partition("%")
            if details.startswith("1") and int(sense) <= len(self.senses.get(lemma, ())):
                uses[lemma, self.senses[lemma][int(sense) - 1]] = int(count)
        return uses

    def singulars(self) -> dict[str, str]:
        return {entry[0]: entry[1] for entry in map(str.split, _lines("noun.exc"))}

    def relational_adjectives(self) -> dict[str, bool]:
        """Whether each adjective's commonest sense pertains to a noun, as "solar" does, or only describes."""
        groups = {synset.offset: synset.group for synset in _synsets("adj")}
        return {lemma: groups[senses[0]] == 1 for lemma, senses in _senses("adj").items() if lemma.isalpha()}

    def glosses_of_things(self) -> list[str]:
        """Definitions and examples, which are rich in the nouns of daily life."""
        synsets = (x for x in self.nouns.values() if _GROUPS[x.group - 3] in ("artifact", "food"))
        clauses = (clause.strip().strip('"') for synset in synsets for clause in synset.gloss.split(";"))
        return [clause for clause in clauses if len(clause.split()) > 4]

    def _offset(self, sense: str) -> str:
        lemma, number = sense.split(".")
        return self.senses[lemma.replace("_", " ")][int(number) - 1]

    def _class_of(self, synset: Synset) -> str:
        group = _GROUPS[synset.group - 3]
        kind = self._branches.get(synset.offset) or self._branch_above(synset) or CLASS_OF_GROUP.get(group, "other")
        if synset.offset in self._empty:
            return EMPTY
        is_titled = all(lemma[0].isupper() for lemma in synset.lemmas)
        if synset.is_instance or (is_titled and kind in ("organisation", "event", "work")):
            return f"named {kind}" if f"named {kind}" in NAME_CLASSES else "name"
        return kind

    def _branch_above(self, synset: Synset) -> str | None:
        """The nearest."""
        level = synset.parents
        while level:
            for offset in level:
                if offset in self._branches and offset not in self._too_wide:
                    return self._branches[offset]
            level = [parent for offset in level for parent in self.nouns[offset].parents]
        return None
