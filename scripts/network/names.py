"""What the types of the marked sets mean here."""

from bisect import bisect_left, bisect_right

from network.sets import Mark, SetInfo
from phraselens.text import Words


def _by_type(**types_by_kind: str) -> dict[str, str]:
    return {type_: kind for kind, types in types_by_kind.items() for type_ in types.split()}


NAME_KINDS = _by_type(
    person="PER RESEARCHER WRITER POLITICIAN",
    organisation="ORG GRP GROUP UNIVERSITY POLITICALPARTY BRAND",
    place="LOC FAC COUNTRY",
    event="EVENT ELECTION CONFERENCE",
    work="CW CREATIVE-WORK WORK_OF_ART ART BOOK POEM MAGAZINE LAW",
    object="PROD",
    other="OTH AWARD PROJECT PROGRAMLANG ARTIFACT NAME",
)
_VAGUE_TYPES = ("OTH", "ARTIFACT", "NAME")  # names of any kind
NOUN_KINDS = _by_type(
    food="FOOD",
    body="CELL MULTI-TISSUE_STRUCTURE ORGAN CELLULAR_COMPONENT TISSUE ORGANISM_SUBDIVISION ANATOMICAL_SYSTEM "
    "IMMATERIAL_ANATOMICAL_ENTITY DEVELOPING_ANATOMICAL_STRUCTURE ORGANISM_SUBSTANCE PATHOLOGICAL_FORMATION",
    substance="MATERIAL NONRECIPE-MATERIAL REAGENT",
    object="DEVICE SYNTHESIS-APPARATUS CHARACTERIZATION-APPARATUS SEAL",
    other="ALGORITHM TASK FIELD METRICS METHOD DISEASE LITERARYGENRE TERM",
)
_UNCLEAR_TYPES = ("MISC", "MISCELLANEOUS", "SUB_BRAND", "MODEL_NAME", "LANGUAGE", "ORGPART", "LOCPART", "PERPART")


def meaning_of(mark: Mark, info: SetInfo) -> tuple[str, str | None]:
    """Whether a mark is a "name", a "noun", "either", "unclear" or "nothing", and its kind if the type tells it."""
    if info.name == "en-wetlab" and mark.type == "LOC":  # a container
        return "noun", "object"
    if mark.type == "PROD" and info.name.endswith(("multiconer", "crossner_ai")):
        return "either", None
    if mark.type in NAME_KINDS:
        return "name", None if mark.type in _VAGUE_TYPES else NAME_KINDS[mark.type]
    if mark.type in NOUN_KINDS:
        return "noun", None if mark.type == "TERM" else NOUN_KINDS[mark.type]
    return ("unclear" if mark.type in _UNCLEAR_TYPES else "nothing"), None


def leaves_names_unmarked(info: SetInfo) -> bool:
    return info.marks != "names" or info.name.endswith(("ilner", "multiconer"))


def words_under(mark: Mark, words: Words) -> range:
    return range(bisect_right(words.ends, mark.start), bisect_left(words.starts, mark.end))
