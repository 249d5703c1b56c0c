"""In plain words: what each part of a score is, and what decided between two spans."""

from phraselens.records import Concept
from phraselens.scoring.coherence import SPREAD
from phraselens.scoring.paper import PaperScorer
from phraselens.scoring.registry import entry_with_parts
from phraselens.text import segment

PARTS = {
    "words": "Words: their case and neighbours",
    "phrases": "Phrase: read as a whole",
    "pictures": "Pictures",
    "corpus": "Use in your corpus",
    "x1": "Pictures missing (x1)",
    "x2": "Labels beyond the first (x2)",
    "x3": "Spread of the labels (x3)",
    "coherence": "How alike the pictures are",
    "penalty": "Noisy pictures (penalty)",
}
_STAGES = {
    "words": "the words",
    "phrases": "the phrase as a whole",
    "pictures": "the pictures",
    "corpus": "your corpus",
}
_TENFOLD = 2.3  # the penalty divides by ten, which is about this much in the exponent


def what_decided(winner: Concept, rival: Concept) -> str:
    one, other = f"“{winner.text}”", f"“{rival.text}”"
    is_inside = winner.start <= rival.start and rival.end <= winner.end
    if rival.score > winner.score and is_inside and len(segment(rival.text).words) == 1:
        return f"{other} scores higher than {one}, but a single word gives way to a likely compound that holds it."
    if rival.score > winner.score:
        return f"{other} scores higher than {one}, but shares a word with a better answer."
    if rival.score == winner.score:
        return f"{one} and {other} tie, so the one with fewer words wins, and then the earlier."
    gaps = {
        name: winner.parts[name] - rival.parts[name] for name in PARTS if name in winner.parts and name in rival.parts
    }
    entry = entry_with_parts(gaps)
    if entry.parts_are_log_odds:
        return _by_stage(gaps, one, other, len(winner.images), len(rival.images))
    if not issubclass(entry.scorer, PaperScorer):
        return f"{one} scores higher than {other}."
    w1, w2, w3 = PaperScorer.weights
    agreement = w2 * gaps.get("x2", 0) + w3 * gaps.get("x3", 0) + (w2 + w3) * SPREAD * gaps.get("coherence", 0)
    noisy = (
        f"{rival.parts['penalty']} of the pictures of {other} {'is' if rival.parts['penalty'] == 1 else 'are'} noisy"
    )
    reasons = {
        f"{one} wins because {noisy}, and each such picture divides a score by ten.": -_TENFOLD * gaps["penalty"],
        f"{one} wins with {_pictures(len(winner.images))}, against {len(rival.images)} for {other}.": w1 * gaps["x1"],
        f"{one} wins because its pictures agree better than those of {other}.": agreement,
    }
    return max(reasons, key=reasons.__getitem__)


def _by_stage(gaps: dict[str, float], one: str, other: str, own_images: int, other_images: int) -> str:
    stage, against = max(gaps, key=gaps.__getitem__), min(gaps, key=gaps.__getitem__)
    by_number = f"it has {_pictures(own_images)} and {other} has {other_images or 'none'}"
    reasons = {
        "words": f"its words, with their case and neighbours, look more like one thing than those of {other}",
        "phrases": f"read as a whole, it is more of a set phrase than {other}",
        "pictures": by_number if own_images > other_images else f"the source favours it over {other}",
        "corpus": f"its words keep together in your corpus more than those of {other}",
    }
    despite = f", though {_STAGES[against]} favoured the runner-up" if gaps[against] < -0.25 else ""
    return f"{one} wins because {reasons[stage]}{despite}."


def _pictures(count: int) -> str:
    return f"{count} picture{'s' * (count != 1)}"
