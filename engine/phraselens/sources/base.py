"""What the built-in sources share."""

from collections.abc import Iterable, Sequence

from phraselens.contracts import NOT_FOUND, Failure, Found, Hits, ImageRef, ImageSource, Picture, Search, SourceTraits
from phraselens.sources.files import open_image
from phraselens.store import Store


class BuiltInSource(ImageSource):
    """Reads an image from its file or from the store. It is also a `Source`, for users to call or wrap."""

    store: Store

    def open(self, image: ImageRef) -> Picture | Failure:
        return open_image(image, self.store)

    def resume(self) -> Search:
        """The search for a call of `search`. A user's wrapper makes many such calls in one run."""
        return self.start()

    def search(self, phrases: Sequence[str], depth: int) -> list[Hits | Failure]:
        return [
            found if isinstance(found, Failure) else Hits(tuple(image.sha256 for image in found.images), found.matches)
            for found in self.resume()(phrases, depth)
        ]

    def read(self, image: str) -> Picture | Failure:
        found = self.locate([image])
        return self.open(found[image]) if found else Failure(f"{self.traits.name} has no image {image}")


class NoSource(BuiltInSource):
    """Stands in where the user named none."""

    traits = SourceTraits("", has_pictures=False)

    def start(self) -> Search:
        return _find_nothing

    def locate(self, hashes: Iterable[str]) -> dict[str, ImageRef]:
        return {}


def _find_nothing(phrases: Sequence[str], depth: int) -> list[Found]:
    return [NOT_FOUND] * len(phrases)
