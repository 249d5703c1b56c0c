"""Putting many images through models, each read and decoded once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from typing import Any, NamedTuple

from phraselens.contracts import ImageRef, Location, Picture
from phraselens.errors import UsageError
from phraselens.inference import Inference, read_checked
from phraselens.jobs.shards import Shard
from phraselens.records import StrPath
from phraselens.sources import files
from phraselens.sources.collection.index_files import caption_tables
from phraselens.sources.collection.search import Collection
from phraselens.store import Store
from phraselens.workspace import Workspace
from phraselens_models.images.preprocessing import Encoded
from phraselens_models.streams import batched, forked, map_ahead, usable_cores

_BATCH = 16


class Seen(NamedTuple):
    """`outcomes` has one for each model. For an image that could not be read, each says why."""

    location: Location
    sha256: str | None
    outcomes: Sequence[Any]


class Images(NamedTuple):
    """`inputs` are the files that an output must not replace."""

    locations: Iterable[Location]
    total: int
    identify: Callable[..., list[files.Identity]]
    store: Store
    inputs: Sequence[StrPath] = ()

    def part(self, shard: Shard | None) -> "Images":
        if not shard:
            return self
        locations = shard.select(self.locations, container=_container, name=lambda at: at[:5])
        return self._replace(locations=locations, total=shard.share_of(self.total) or 0)

    def through(self, *inferences: Inference[Any]) -> Iterator[Seen]:
        """In order, and in memory that does not grow."""
        readers = min(8, usable_cores())
        with ThreadPoolExecutor(readers, thread_name_prefix="reading") as pool, ExitStack() as stack:
            batches = map_ahead(pool, partial(self._prepared, inferences), batched(self.locations, _BATCH), readers + 1)
            images, *copies = forked((image for batch in batches for image in batch), 1 + len(inferences))
            streams = [
                stack.enter_context(closing(inference.in_order(_column(copy, place))))  # type: ignore[type-var]
                for place, (inference, copy) in enumerate(zip(inferences, copies, strict=True))
            ]
            for image, *outcomes in zip(images, *streams, strict=True):
                yield image._replace(outcomes=outcomes)

    def _prepared(self, inferences: Sequence[Inference[Any]], batch: list[Location]) -> list[Seen]:
        """In place of each outcome, what `Inference.in_order` takes."""
        kept = files.Kept()
        identities = self.identify(batch, kept=kept)
        images = [image for image in identities if isinstance(image, ImageRef)]
        known = [inference.known([*map(inference.name_of, images)]) for inference in inferences]
        prepared = []
        for location, image in zip(batch, identities, strict=True):
            if not isinstance(image, ImageRef):
                prepared.append(Seen(location, None, [("", image)] * len(inferences)))
                continue
            names = [inference.name_of(image) for inference in inferences]
            lacking = [own for own, name, has in zip(inferences, names, known, strict=True) if name not in has]
            picture = self._picture(image, kept, lacking) if lacking else None
            items = [(name, has.get(name, picture)) for name, has in zip(names, known, strict=True)]
            prepared.append(Seen(location, image.sha256, items))
        return prepared

    def _picture(self, image: ImageRef, kept: files.Kept, lacking: Sequence[Inference[Any]]) -> Any:
        if image.sha256 in kept:
            data = kept[image.sha256]
        elif isinstance(picture := read_checked(partial(files.open_image, store=self.store), image), Picture):
            data = picture.data
        else:
            return picture
        is_file = image.locator and not image.locator.member
        views = [inference.model.preprocessing() for inference in lacking if inference.model.preprocessing]
        return Picture(Encoded(data, image.sha256, image.origin if is_file else None, views), image.origin)


def _container(image: Location) -> object:
    """A ZIM file is a whole collection, and any of its images is as quick to read as the next."""
    return image if image.path.lower().endswith(".zim") else image.path


def _column(images: Iterable[Seen], place: int) -> Iterator[Any]:
    return (image.outcomes[place] for image in images)


def images_of(paths: Sequence[StrPath], source: str | None, workspace: Workspace) -> Images:
    """Those in files and folders, or all that a source has."""
    if bool(paths) == bool(source):
        raise UsageError("Give either images and folders, or --source.")
    store = workspace.store
    tables = [*caption_tables(*store.folders)]
    if source:
        if not (opened := workspace.named_source(source)).traits.has_pictures:
            raise UsageError(f"{source} is a corpus of text, and has no images. Give --source a collection.")
        if isinstance(opened, Collection):
            return Images(opened.images, opened.about["images"], opened.identify, store, tables)
        paths = [store.image_path(image) for image in sorted(opened.images())]
    locations = files.find_images(paths)
    return Images(locations, len(locations), partial(files.identify, store=store), store, ["-", *paths, *tables])
