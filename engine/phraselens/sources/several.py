"""Several sources as one, in order of preference."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain

from phraselens.contracts import NOT_FOUND, Failure, Found, ImageRef, ImageSource, Picture, Search, SourceTraits
from phraselens.errors import UsageError
from phraselens.sources.base import BuiltInSource
from phraselens.text import segment


class Several(BuiltInSource):
    """A later source is asked only for the phrases that still lack images, and fills them up."""

    def __init__(self, members: Sequence[ImageSource]) -> None:
        self.members = {member.traits.name: member for member in members}
        if len(self.members) < len(members):
            raise UsageError("Two of these sources have the same name. Give each once.")
        traits = [member.traits for member in members]
        origins = [own.origins for own in traits if own.origins]
        self.is_remote = any(own.is_remote for own in traits)
        self.traits = SourceTraits(
            " and ".join(self.members),
            self.is_remote,
            has_pictures=any(own.has_pictures for own in traits),
            counts=[counts for own in traits for counts in own.counts],
            unpruned=max((own.unpruned for own in traits), default=0),
            origins=(lambda: chain.from_iterable(listed() for listed in origins)) if origins else None,
            version=lambda: " ".join(member.version() for member in traits),
        )

    def start(self) -> Search:
        return self.searching([member.start() for member in self.members.values()])

    def searching(self, searches: Sequence[Search]) -> Search:
        """As `start`, with these in place of the members' own searches."""
        own = [
            partial(_by_words, search) if self.is_remote and not member.traits.is_remote else search
            for member, search in zip(self.members.values(), searches, strict=True)
        ]

        def search_all(phrases: Sequence[str], depth: int) -> Iterable[Found | Failure]:
            answers: Iterable[Found | Failure] = [NOT_FOUND] * len(phrases)
            for search in own:
                answers = _filled_up(list(answers), search, phrases, depth)
            return answers

        return search_all

    def offline_copy(self) -> "Several":
        return Several([member.offline_copy() for member in self.members.values()])

    def open(self, image: ImageRef) -> Picture | Failure:
        return self.members[image.source].open(image)

    def locate(self, hashes: Iterable[str]) -> dict[str, ImageRef]:
        wanted, found = set(hashes), dict[str, ImageRef]()
        for member in self.members.values():
            found |= member.locate(wanted - found.keys())
        return found


def _by_words(search: Search, queries: Sequence[str], depth: int) -> Iterable[Found | Failure]:
    """A local source takes a phrase's words, where the web takes its text."""
    return search([" ".join(segment(query).words) for query in queries], depth)


def _filled_up(
    earlier: list[Found | Failure], search: Search, phrases: Sequence[str], depth: int
) -> Iterator[Found | Failure]:
    """A failure stands, since what that source has would have come first, or is still needed."""
    lacks = [isinstance(answer, Found) and len(answer.images) < depth for answer in earlier]
    later = iter(search([phrase for phrase, is_short in zip(phrases, lacks, strict=True) if is_short], depth))
    for answer, is_short in zip(earlier, lacks, strict=True):
        more = next(later) if is_short else NOT_FOUND
        if isinstance(answer, Failure) or more == NOT_FOUND:
            yield answer
        elif isinstance(more, Failure) or not answer.images:
            yield more
        else:
            held = {image.sha256 for image in answer.images}
            images = (*answer.images, *(image for image in more.images if image.sha256 not in held))
            yield answer._replace(images=images[:depth])
    next(later, None)  # lets it finish
