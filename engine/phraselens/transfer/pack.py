"""Writing a pack: one file that carries a source and its models across an air gap."""

import base64
import hashlib
import json
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from phraselens.contracts import Failure, ImageRef, ImageSource
from phraselens.defaults import MULTILINGUAL_MODEL
from phraselens.errors import ModelError, PhraselensError, UsageError
from phraselens.inference import read_checked
from phraselens.sources.collection.search import CaptionedCollection, Collection
from phraselens.sources.several import Several
from phraselens.store import Store
from phraselens.store.searches import StoredSearch
from phraselens.transfer.pack_format import (
    MANIFEST,
    MAX_PACK_BYTES,
    MAX_PACK_MEMBERS,
    PACK_VERSION,
    PackReport,
    table_of,
)
from phraselens.watson_like import WatsonLike
from phraselens.workspace import Workspace
from phraselens_models.catalog.base import NeuralModel
from phraselens_models.catalog.weights import folder_name
from phraselens_models.files import whole_file

if TYPE_CHECKING:
    from phraselens.sources.content.search import ContentCollection
    from phraselens_models.catalog.text_encoders import TextEncoder

Images = dict[str, ImageRef]


class ModelNames(NamedTuple):
    labelers: Sequence[str]
    clip: Sequence[str]
    text: Sequence[str]


def write_pack(
    path: Path,
    sources: Sequence[ImageSource],
    searches: Mapping[str, Iterable[StoredSearch]],
    unfetched: int,
    wanted: ModelNames,
    workspace: Workspace,
) -> PackReport:
    if path.exists() and not _is_pack(path):
        raise UsageError(f"{path} exists and is not a pack. Choose another name.")
    origins = Several(sources)
    store = workspace.store
    with whole_file(path) as output, zipfile.ZipFile(output, "w") as archive:
        writer = _Writer(archive)
        images, search_count, captions = Images(), 0, 0
        abouts = [{"name": name} for name in origins.members]
        for number, (about, origin) in enumerate(zip(abouts, origins.members.values(), strict=True)):
            if isinstance(origin, Collection):
                about |= {key: origin.about[key] for key in ("kind", "weights") if key in origin.about}
                images |= _add_image_names(writer, origin, number)
                captions += _add_contents(writer, origin, number)
            else:
                own, count = _add_searches(writer, about["name"], searches[about["name"]], number)
                images, search_count = images | own, search_count + count
        names = [*dict.fromkeys(_add_model(writer, model) for model in _models(wanted, workspace))]
        for sha256, image in images.items():
            if isinstance(picture := read_checked(origins.open, image), Failure):
                raise PhraselensError(f"Cannot pack {image.source}: {picture.reason}.")
            writer.add(f"images/{sha256}", [picture.data])
        labels, embeddings, _ = (
            writer.add_rows(table, _outcomes(store, table, images)) for table in ("labels", "embeddings", "undecodable")
        )
        listed = ", ".join(origins.members)
        report = PackReport(
            listed, search_count, captions, len(images), labels, embeddings, names, writer.size, unfetched
        )
        manifest = {"format": PACK_VERSION, "contents": asdict(report), "sources": abouts, "files": writer.files}
        archive.writestr(MANIFEST, json.dumps(manifest))
    return report


class _Writer:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive, self.size = archive, 0
        self.files: dict[str, tuple[str, int]] = {}

    def add(self, name: str, pieces: Iterable[bytes]) -> None:
        digest, size = hashlib.sha256(), 0
        with self.archive.open(name, "w", force_zip64=True) as member:
            for piece in pieces:
                digest.update(piece)
                size += member.write(piece)
        self.files[name] = (digest.hexdigest(), size)
        self.size += size
        if self.size > MAX_PACK_BYTES or len(self.files) > MAX_PACK_MEMBERS:
            raise UsageError(f"A pack holds at most 1 TiB and {MAX_PACK_MEMBERS:,} files. Split the source.")

    def add_rows(self, table: str, rows: Iterable[Sequence[Any]]) -> int:
        count = 0

        def lines() -> Iterator[bytes]:
            nonlocal count
            for row in rows:
                count += 1
                yield json.dumps(row).encode() + b"\n"

        self.add(f"{table}.jsonl", lines())
        return count


def _add_contents(writer: _Writer, collection: Collection, number: int) -> int:
    """What its index is made from. Gives the number of captions."""
    if isinstance(collection, CaptionedCollection):
        return writer.add_rows(table_of("captions", number), collection.phrases.captions())
    vectors = cast("ContentCollection", collection).vectors.rows
    writer.add_rows(table_of("vectors", number), ([base64.b64encode(row.tobytes()).decode()] for row in vectors))
    return 0


def _add_image_names(writer: _Writer, collection: Collection, number: int) -> Images:
    if stale := collection.staleness():
        raise PhraselensError(f"Cannot pack {collection.name}: {stale.reason}.")
    images: Images = {}

    def names() -> Iterator[tuple[str, str]]:
        for location, image in collection.identified():
            if isinstance(image, Failure):
                raise PhraselensError(f"Cannot pack {collection.name}: {image.reason}.")
            if isinstance(image, ImageRef):
                images[image.sha256] = image
            yield str(location).removeprefix(collection.prefix), image.sha256 if isinstance(image, ImageRef) else ""

    writer.add_rows(table_of("image_names", number), names())
    return images


def _add_searches(writer: _Writer, source: str, searches: Iterable[StoredSearch], number: int) -> tuple[Images, int]:
    images: Images = {}

    def noted() -> Iterator[StoredSearch]:
        for search in searches:
            images.update((hit["sha256"], ImageRef(hit["sha256"], source)) for hit in search.hits)
            yield search

    return images, writer.add_rows(table_of("searches", number), noted())


def _models(wanted: ModelNames, workspace: Workspace) -> "list[NeuralModel | TextEncoder]":
    """Those that have weights. The text model `auto` is the multilingual one, if a scorer file needed it here."""
    models: list[NeuralModel | TextEncoder] = []
    for labeler in map(workspace.named_labeler, wanted.labelers):
        if isinstance(labeler, WatsonLike):
            models += labeler.networks
        elif isinstance(labeler, NeuralModel):
            models.append(labeler)
    models += map(workspace.named_embedder, wanted.clip)
    for name in wanted.text:
        if named := workspace.text_models(name).named:
            models.append(workspace.text_encoder(named))
        elif _has_needed_multilingual(workspace):
            models.append(workspace.text_encoder(MULTILINGUAL_MODEL))
    return models


def _has_needed_multilingual(workspace: Workspace) -> bool:
    encoder = replace(workspace, offline=True).text_encoder(MULTILINGUAL_MODEL)
    try:
        return workspace.store.has_hashed(encoder.files[1])
    except ModelError:  # it is not on this machine
        return False


def _add_model(writer: _Writer, model: "NeuralModel | TextEncoder") -> str:
    """A model from a folder is known by that folder's name on the other side."""
    name = Path(model.origin).resolve().name if Path(model.origin).is_dir() else model.origin
    for path in model.packed_files:
        if (member := f"models/{folder_name(name)}/{path.name}") not in writer.files:
            with path.open("rb") as file:
                writer.add(member, iter(partial(file.read, 1 << 20), b""))
        elif writer.files[member][0] != model.shelf.digest(path):
            raise UsageError(f"Two different models are called {name}. Rename one of the folders.")
    return name


def _outcomes(store: Store, table: str, images: Images) -> Iterator[list[Any]]:
    for key, image, *values in store.rows(table):
        if image.hex() in images:
            yield [key, image.hex(), *(base64.b64encode(v).decode() if isinstance(v, bytes) else v for v in values)]


def _is_pack(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return {MANIFEST, "labels.jsonl"} <= set(archive.namelist())
