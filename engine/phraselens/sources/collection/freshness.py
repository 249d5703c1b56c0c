"""Whether a collection is still what was indexed."""

import hashlib
import json
import os
from collections import deque
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from phraselens.errors import UsageError
from phraselens.sources.collection.layouts import Scan
from phraselens.sources.files import version_of
from phraselens.store import Store

_FILENAME = "captions.json"


def record_captions(folder: Path, scan: Scan) -> None:
    """Beside an index: how its captions were read, from which files, and their digest."""
    options = [scan.captions and str(scan.captions.absolute()), scan.column, scan.encoding, scan.folder_names]
    files = scan.sources if scan.captioned and all(map(os.path.isfile, scan.sources)) else []  # not a pipe
    state = {"files": files, "versions": versions_of(files), "digest": scan.digest.hexdigest(), "listing": scan.listing}
    (folder / _FILENAME).write_text(json.dumps({"root": str(scan.root), "options": options, **state}))


def read_record(folder: Path) -> dict[str, Any] | None:
    return json.loads((folder / _FILENAME).read_bytes()) if (folder / _FILENAME).exists() else None


def captions_changed(record: dict[str, Any], store: Store) -> bool:
    """Files that were only copied or touched are read once more, and the store remembers what they held."""
    if not record["files"] or (versions := versions_of(record["files"])) == record["versions"]:
        return False
    place = b"captions\0" + json.dumps([record["root"], record["options"]]).encode()
    if not (digest := store.known_digests({place: versions}).get(place)):
        captions, *options = record["options"]
        if captions and not Path(captions).exists():  # it lay outside the collection, and was tidied away
            return False
        scan = Scan(Path(record["root"]), captions and Path(captions), *options)
        try:
            deque(scan.entries(), maxlen=0)
        except (UsageError, OSError):
            return True
        store.remember_digests([(place, versions, digest := scan.digest.hexdigest())])
    return digest != record["digest"]


def files_changed(record: dict[str, Any] | None, files: Iterable[tuple[str, str]]) -> bool | None:
    """Whether images were added, removed or resized. `files` are paths and versions. None is for an early index."""
    try:
        if not all(version.startswith(f"{Path(path).stat().st_size}:") for path, version in files):
            return True
        if not record or "listing" not in record:
            return None
        scan = Scan(Path(record["root"]))
        return scan.listing_of(scan.files()) != record["listing"]
    except OSError:
        return True


def versions_of(paths: Iterable[str]) -> str:
    versions = hashlib.sha256()
    for path in paths:
        try:
            versions.update(version_of(os.stat(path)).encode())  # noqa: PTH116 (a hot path)
        except OSError:
            versions.update(b"missing")
    return versions.hexdigest()
