"""Recorded replies of Watson Visual Recognition (v2 and v3), replayed as a labeler."""

import copy
import hashlib
import json
import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from phraselens_models.catalog import wordnet
from phraselens_models.errors import ModelUsageError
from phraselens_models.images.decoding import IMAGE_SUFFIXES, decode
from phraselens_models.types import Failure, Label, Picture, Undecodable

log = logging.getLogger("phraselens.models")


@dataclass(frozen=True)
class Reply:
    """What Watson said of one image, which it knew as `image`."""

    image: str
    label: Label | None
    side_image: Path | None = None


class WatsonRecordings:
    """`path` is a JSON reply or a folder of them. Label through `among`, given the paths of all the images."""

    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise ModelUsageError(
                f"There are no Watson replies at {path}. Give a JSON file of them, or a folder of such."
            )
        self.name, self.path = f"watson:{path}", path
        self.files = sorted(path.rglob("*.[jJ][sS][oO][nN]")) if path.is_dir() else [path]
        self.replies = [reply for file in self.files for reply in _read(file)]
        if not self.replies:
            raise ModelUsageError(f'{path} holds no Watson reply: expected JSON with an "images" list.')
        self._by_side_path = _agreed((str(r.side_image.resolve()), r.label) for r in self.replies if r.side_image)
        self._by_content = _agreed((_hash(r.side_image.read_bytes()), r.label) for r in self.replies if r.side_image)
        self._by_origin = _agreed((reply.image, reply.label) for reply in self.replies if "://" in reply.image)

    def digest(self) -> str:
        """Of the replies and the images beside them, wherever their folder lies."""
        replies = [(reply.image, reply.label, reply.side_image and reply.side_image.name) for reply in self.replies]
        return hashlib.sha256(ascii([replies, list(self._by_content)]).encode()).hexdigest()

    def among(self, origins: Iterable[str]) -> Self:
        """A copy in which each reply that is no side file goes to the image with the longest common path suffix."""
        loose = [reply for reply in self.replies if not reply.side_image and reply.image]
        names = {_parts(reply.image)[-1] for reply in loose}
        by_suffix: dict[tuple[str, ...], set[str]] = defaultdict(set)
        matched, total = set(), 0
        for origin in origins:
            total += 1
            if self._by_side_path and str(Path(origin).resolve()) in self._by_side_path:
                matched.add(origin)
            elif (parts := _parts(str(Path(origin).absolute())))[-1] in names:
                for start in range(len(parts)):
                    by_suffix[parts[start:]].add(origin)
        claims = _claims(loose, by_suffix)
        placed = copy.copy(self)
        placed._by_origin = self._by_origin | claims
        matched.update(origin for origin, outcome in claims.items() if not isinstance(outcome, Failure))
        log.info(
            "%d of %d images matched one of the %d replies in %s.", len(matched), total, len(self.replies), self.name
        )
        return placed

    def with_images(self) -> dict[Path, Label]:
        """Those of the images beside the replies, or below their folder, that have a label."""
        folder = self.path if self.path.is_dir() else self.path.parent
        outcomes = self._by_side_path
        if not all(reply.side_image for reply in self.replies):
            images = sorted(str(path) for path in folder.resolve().rglob("*") if path.suffix.lower() in IMAGE_SUFFIXES)
            outcomes = self.among(images)._by_origin | outcomes
        return {Path(x): label for x, label in outcomes.items() if isinstance(label, Label) and "://" not in x}

    def label(self, pictures: Iterable[Picture]) -> Iterator[Label | Undecodable | Failure | None]:
        for data, origin in pictures:
            if isinstance(decoded := decode(data, min_side=1), Undecodable):
                yield decoded
            elif (path := str(Path(origin).resolve())) in self._by_side_path:
                yield self._by_side_path[path]
            elif origin in self._by_origin:
                yield self._by_origin[origin]
            else:
                yield self._by_content.get(_hash(data))


def as_reply(origin: str, outcome: Label | Undecodable | Failure | None) -> dict[str, Any]:
    """One entry of a v3 reply's `images`."""
    if isinstance(outcome, Undecodable | Failure):
        return {"image": origin, "error": {"error_id": "input_error", "description": outcome.reason}}
    classes = []
    for label in (outcome, *outcome.others) if outcome else ():
        hierarchy = "".join(f"/{name}" for name in [*wordnet.lineage(label), label.name])
        classes.append({"class": label.name, "score": label.confidence, "type_hierarchy": hierarchy})
    return {"image": origin, "classifiers": [{"classifier_id": "default", "name": "default", "classes": classes}]}


def _claims(replies: list[Reply], by_suffix: dict[tuple[str, ...], set[str]]) -> dict[str, Label | Failure | None]:
    longest: dict[str, int] = {}
    claims: list[tuple[str, int, Label | Failure | None]] = []
    for reply in replies:
        parts = _parts(reply.image)
        suffix = next((parts[start:] for start in range(len(parts)) if parts[start:] in by_suffix), ())
        images = by_suffix.get(suffix, set())
        ambiguous = Failure(f"the Watson reply for {reply.image} fits {len(images)} images equally well")
        for origin in images:
            longest[origin] = max(longest.get(origin, 0), len(suffix))
            claims.append((origin, len(suffix), reply.label if len(images) == 1 else ambiguous))
    return _agreed((origin, outcome) for origin, length, outcome in claims if length == longest[origin])


def _agreed(claims: Iterable[tuple[str, Label | Failure | None]]) -> dict[str, Label | Failure | None]:
    outcomes: dict[str, Label | Failure | None] = {}
    for key, outcome in claims:
        earlier = outcomes.setdefault(key, outcome)
        if (
            earlier[:4] != outcome[:4]
            if isinstance(earlier, Label) and isinstance(outcome, Label)
            else earlier != outcome
        ):
            outcomes[key] = Failure("several different Watson replies fit this image equally well")
    return outcomes


def _read(file: Path) -> list[Reply]:
    try:
        document = json.loads(file.read_bytes())
        images = document.get("images", []) if isinstance(document, dict) else []
        side_image = _side_image(file) if len(images) == 1 else None
        return [
            Reply(image.get("image") or image.get("source_url") or "", _top_label(image), side_image)
            for image in images
        ]
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise ModelUsageError(f"{file} is not a readable Watson reply ({error}). Mend it or move it away.") from error


def _side_image(file: Path) -> Path | None:
    """`a.jpg` for `a.jpg.json`, `a.jpg.ibm.json` or `a.json`."""
    stem = file.with_suffix("")
    named = [path for path in (stem, stem.with_suffix("")) if path.suffix.lower() in IMAGE_SUFFIXES]
    guessed = [Path(f"{stem}{case(suffix)}") for suffix in IMAGE_SUFFIXES for case in (str.lower, str.upper)]
    found = [path for path in named or guessed if path.is_file()]
    return found[0] if found and all(path.samefile(found[0]) for path in found) else None


def _top_label(image: dict[str, Any]) -> Label | None:
    """The best class that is not a colour; among equals the first listed, with the rest as ties."""
    scores = [(entry["name"], float(entry["score"])) for entry in image.get("scores", [])]
    for classifier in image.get("classifiers", []):
        if "default" in (classifier.get("classifier_id"), classifier.get("name")):
            scores += [(entry["class"], float(entry["score"])) for entry in classifier.get("classes", [])]
    scores = [(name, score) for name, score in scores if not name.lower().endswith((" color", "_color"))]
    if not scores:
        return None
    first, *others = (Label(name, None, score) for name, score in sorted(scores, key=lambda entry: -entry[1]))
    tied = tuple(other.name for other in others if other.confidence == first.confidence)
    return first._replace(tied=tied, others=tuple(others))


def _parts(path: str) -> tuple[str, ...]:
    return tuple(path.replace("\\", "/").split("/"))


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
