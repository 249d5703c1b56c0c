"""Step 7: what the pictures say about each span that will be shown."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

from phraselens.contracts import Failure, ImageRef, Label
from phraselens.pipeline.choose import Chosen
from phraselens.pipeline.gathered import Gathered

LabelImages = Callable[[Iterable[ImageRef]], Mapping[ImageRef, Any]]


class Description(NamedTuple):
    """`labels`, `images` and `sources` have an entry for each picture. `noisy` labels draw the penalty."""

    labels: Sequence[str | None] = ()
    images: Sequence[str] = ()
    sources: Sequence[str] = ()
    noisy: Sequence[str] = ()


class Described(NamedTuple):
    descriptions: Mapping[str, Description]  # by phrase, for those that have pictures
    failures: Mapping[int, str]  # by sentence: why one of its pictures has no label


def describe(
    gathered: Gathered, chosen: Chosen, label_images: LabelImages | None, noisy: Callable[[], frozenset[str]]
) -> Described:
    """`label_images` labels the pictures to be shown, where the scorer needed no labels."""
    hits = gathered.observed.hits
    if not hits:
        return Described({}, {})
    phrases = gathered.retrieved.phrases
    shown = [
        (sentence, phrases[span])
        for sentence, spans in chain(chosen.answers.items(), chosen.others.items())
        for span in spans
        if phrases[span] in hits
    ]
    images = {phrase: hits[phrase].images for _, phrase in shown}
    labels = label_images(set(chain.from_iterable(images.values()))) if label_images else gathered.observed.labels

    names = {image: label.name for image, label in labels.items() if type(label) is Label}
    noisy_names = noisy() if labels else frozenset[str]()
    descriptions = {phrase: _description(pictures, names, noisy_names) for phrase, pictures in images.items()}

    failed = {image: label.reason for image, label in labels.items() if type(label) is Failure}
    failures: dict[int, str] = {}
    if failed:
        for sentence, phrase in shown:
            for image in filter(failed.__contains__, images[phrase]):
                failures.setdefault(sentence, failed[image])
    return Described(descriptions, failures)


def _description(images: Sequence[ImageRef], names: Mapping[ImageRef, str], noisy: frozenset[str]) -> Description:
    labels = [*map(names.get, images)]
    hashes = tuple([image.sha256 for image in images])
    sources = tuple([image.source for image in images])
    return Description(labels, hashes, sources, tuple(sorted(noisy.intersection(labels))))
