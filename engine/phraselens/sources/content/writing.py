"""Writing the index of a search by content."""

import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from phraselens.contracts import Location
from phraselens.sources.collection.index_files import write_about
from phraselens.sources.content.vectors import DIMENSIONS, write_vectors
from phraselens.store.image_list import write_image_list


def write_content_index(
    folder: Path, images: Iterable[tuple[Location, str, np.ndarray]], about: dict[str, Any]
) -> dict[str, Any]:
    """Index (location, SHA-256, embedding) triples. `about` names the `weights` that embedded them."""
    locations, digest = list[Location](), hashlib.sha256()

    def vectors() -> Iterator[np.ndarray]:
        for location, sha256, vector in images:
            locations.append(location)
            digest.update(sha256.encode())
            yield vector.reshape(DIMENSIONS)

    write_vectors(folder, vectors())
    write_image_list(folder / "images.sqlite", locations)
    counts = {"images": len(locations), "captions": 0}
    return write_about(folder, about | counts | {"kind": "content", "digest": digest.hexdigest()})
