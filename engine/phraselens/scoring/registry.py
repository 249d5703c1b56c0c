"""Scorers by name, each with its proposer, its defaults and its thresholds."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any

from phraselens.contracts import Scorer
from phraselens.defaults import RUNNERS_UP, SCORER
from phraselens.errors import UsageError, did_you_mean
from phraselens.proposing.every_span import EverySpan
from phraselens.proposing.proposal import Proposer, ProposerSettings
from phraselens.scoring.coherence import ClipScorer
from phraselens.scoring.fused import FusedScorer
from phraselens.scoring.npmi import NpmiScorer
from phraselens.scoring.paper import PaperScorer


@dataclass(frozen=True)
class Defaults:
    """What holds unless the user says otherwise. These values are the paper's."""

    top: int | None = 1
    runners_up: int = RUNNERS_UP
    min_words: int = 2
    max_words: int | None = None
    min_score: float = -math.inf  # for the best span
    min_score_of_several: float = -math.inf  # for further spans, and for every one when all are asked for
    min_score_of_one_word: float = -math.inf  # a doubtful word is seldom a noun; a doubtful phrase lacks only an edge
    share_for_compound: float | None = None  # a compound beats a word inside it with this share of that word's score
    kinds: Sequence[str] = ()  # those that its concepts can have


# A scorer for a downloaded encoder gives the best span of several words.
ENCODER_DEFAULTS = Defaults(max_words=6, min_score=0.03, min_score_of_several=0.2)


def _every_span(scorer: Scorer, settings: ProposerSettings) -> Proposer:
    return EverySpan(settings.lengths, settings.exhaustive)


def _network(scorer: FusedScorer, settings: ProposerSettings) -> Proposer:
    from phraselens.proposing.network.concepts import ConceptNetwork
    from phraselens.proposing.network.proposer import ConceptProposer, EncoderProposer

    text, name = scorer.fitted.text, scorer.fitted.name
    if isinstance(text, ConceptNetwork):
        return ConceptProposer(text, name, settings)
    return EncoderProposer(text, name, settings)


def _papers_defaults(scorer: Scorer) -> Defaults:
    return Defaults()


def _network_defaults(scorer: FusedScorer) -> Defaults:
    from phraselens.proposing.network.concepts import ConceptNetwork

    text = scorer.fitted.text
    if not isinstance(text, ConceptNetwork):
        return ENCODER_DEFAULTS
    return Defaults(
        top=None,
        min_words=1,
        max_words=text.longest_fitted,
        min_score=0.03,
        min_score_of_several=0.25,
        min_score_of_one_word=0.45,
        share_for_compound=0.4,
        kinds=text.kinds,
    )


def _settings(scorer: Any) -> dict[str, object]:
    return {field.name: repr(getattr(scorer, field.name)) for field in fields(scorer)} if is_dataclass(scorer) else {}


def _formula_settings(scorer: PaperScorer) -> dict[str, object]:
    return _settings(scorer) | {"weights": [*map(float, scorer.weights)]}


def _fitted_settings(scorer: FusedScorer) -> dict[str, object]:
    return _settings(scorer) | {"weights": scorer.fitted.about()}


@dataclass(frozen=True)
class Entry:
    """All that the rest of the engine knows about one kind of scorer."""

    scorer: type
    proposer: Callable[[Any, ProposerSettings], Proposer] = _every_span
    reads_text: bool = False  # if so it uses a text model, and needs no source
    defaults: Callable[[Any], Defaults] = _papers_defaults
    options: Collection[str] = ()  # those of `images` and `weights` that it takes
    parts: Collection[str] = ()  # what each of its scores is made of
    parts_are_log_odds: bool = False
    identity: Callable[[Any], object] = _settings  # what shapes its scores, with files by their content


ENTRIES = {
    "fused": Entry(
        FusedScorer,
        _network,
        reads_text=True,
        defaults=_network_defaults,
        options=["images"],
        parts=["words", "phrases", "pictures"],
        parts_are_log_odds=True,
        identity=_fitted_settings,
    ),
    "paper": Entry(
        PaperScorer,
        options=["images", "weights"],
        parts=["x1", "x2", "x3", "penalty"],
        identity=_formula_settings,
    ),
    "clip": Entry(
        ClipScorer,
        options=["images", "weights"],
        parts=["x1", "coherence", "penalty"],
        identity=_formula_settings,
    ),
    "npmi": Entry(NpmiScorer),
}
_USERS_OWN = Entry(object)


def entry_of(scorer: Scorer) -> Entry:
    """A subclass has the entry of its nearest built-in class."""
    by_class = {entry.scorer: entry for entry in ENTRIES.values()}
    return next((by_class[kind] for kind in type(scorer).__mro__ if kind in by_class), _USERS_OWN)


def defaults_of(scorer: Scorer) -> Defaults:
    return entry_of(scorer).defaults(scorer)


def entry_with_parts(parts: Collection[str]) -> Entry:
    """The entry of the scorer that gave a result. A file of results does not name it."""
    fitting = (entry for entry in ENTRIES.values() if entry.parts and all(name in parts for name in entry.parts))
    return next(fitting, _USERS_OWN)


def default_scorer(is_about_labels: bool = False) -> str:
    """Weights for the paper's formula, or Watson's replies, ask for the paper's score."""
    return "paper" if is_about_labels else SCORER


def make_scorers(
    names: Sequence[str], images: int | None = None, weights: Sequence[float] | None = None
) -> dict[str, Scorer]:
    """A name may also be a file that `fit` wrote. Each option goes to the scorers that take it, and one must."""
    given: dict[str, Any] = {"images": images, "weights": weights}
    given = {option: value for option, value in given.items() if value is not None}
    entries = {name: _entry_named(name) for name in names}
    for option in given:
        if not any(option in entry.options for entry in entries.values()):
            takers = ", ".join(name for name, entry in ENTRIES.items() if option in entry.options)
            raise UsageError(f"--{option} does nothing for {' or '.join(names)}. It is for these scorers: {takers}.")

    scorers = {}
    for name, entry in entries.items():
        options = {option: value for option, value in given.items() if option in entry.options}
        scorers[name] = entry.scorer(**options) if name in ENTRIES else entry.scorer(**options, weights=name)
    return scorers


def _entry_named(name: str) -> Entry:
    if name in ENTRIES:
        return ENTRIES[name]
    if Path(name).is_file():
        return ENTRIES["fused"]
    near = did_you_mean(name, [*ENTRIES, *map(str, Path().glob("*.safetensors"))])
    raise UsageError(f"There is no scorer {name!r}. {near}Use {', '.join(ENTRIES)}, or a file that `fit` wrote.")
