"""Whether a store is sound."""

from collections.abc import Iterator

from phraselens.contracts import Failure, ImageRef
from phraselens.defaults import WEB_SOURCES
from phraselens.errors import PhraselensError
from phraselens.records import StrPath
from phraselens.store.folder import Store, is_sha256
from phraselens.store.searches import SearchTable
from phraselens.workspace import Workspace
from phraselens_models.files import sha256_of


def verify(store: Store | StrPath | None = None) -> Iterator[str]:
    """Each problem in the store: its database, its images' hashes, and the files of its collections."""
    store = Store.of(store)
    yield from (f"database: {row}" for row in store.damage())
    for path in store.path.glob("images/*/*"):
        if is_sha256(path.name) and sha256_of(path) != path.name:
            yield f"{path} is damaged; unpack it again, or fetch it with --refresh"
    for source in WEB_SOURCES:
        for search in SearchTable(store, source):
            if not all(store.image_path(hit["sha256"]).exists() for hit in search.hits):
                yield f'an image of the {source} search "{search.query}" is missing; fetch it with --refresh'
    workspace = Workspace(store, offline=True)
    for name in store.collections():
        try:
            collection = workspace.collection(name)
        except PhraselensError as error:
            yield str(error)
            continue
        if stale := collection.staleness():
            yield stale.reason
        for location, image in collection.identified():
            if isinstance(image, Failure):
                yield f"{name}: {image.reason}"
            elif isinstance(image, ImageRef) and not image.locator and not store.image_path(image.sha256).exists():
                yield f"{name}: {location} is missing from the store; unpack it again"
