"""Making a captioned collection searchable."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from phraselens.contracts import Location
from phraselens.errors import UsageError
from phraselens.sources.collection.freshness import record_captions
from phraselens.sources.collection.index_files import check_name, new_index, read_about, write_index
from phraselens.sources.collection.layouts import Scan
from phraselens.store import Store, StrPath
from phraselens.text import segment, with_stops


@dataclass(frozen=True)
class IndexReport:
    """`skipped` says why each image was left out. `unlisted` counts those that `captions` does not name."""

    name: str
    layout: str
    images: int
    captions: int
    skipped: list[str]
    unlisted: int = 0


def index(
    path: StrPath,
    name: str,
    *,
    captions: StrPath | None = None,
    text_column: str | None = None,
    encoding: str = "utf-8",
    folder_names: bool = False,
    replace: bool = False,
    store: Store | StrPath | None = None,
    progress: Callable[[], object] = lambda: None,
) -> IndexReport:
    """Index the collection at `path` under `name`. Any error leaves an earlier index as it was."""
    check_name(name)
    root, store = Path(path).resolve(), Store.of(store)
    if not root.exists():
        raise UsageError(f"There is no folder {path}.")
    scan = Scan(root, Path(captions) if captions else None, text_column, encoding, folder_names)

    def segmented() -> Iterator[tuple[Location, list[str]]]:
        captioned, blank = set[Location](), set[Location]()
        for location, caption in scan.entries():
            progress()
            if words := with_stops(segment(caption)):
                captioned.add(location)
                yield location, words
            else:
                blank.add(location)
        scan.problems += [
            f"{scan.folder / str(location)} has an empty caption" for location in sorted(blank - captioned)
        ]

    with new_index(store, name) as folder:
        if (old := store.collections().get(name)) and not replace and read_about(old)["path"] != str(root):
            origin = read_about(old)["path"] or "a pack"
            raise UsageError(f"The name {name!r} is taken by {origin}. Use another --name, or --replace.")
        about = write_index(folder, segmented(), {"path": str(root), "folder": str(scan.folder), "tables": scan.tables})
        if not about["images"]:
            cause = f" {scan.problems[0]}." if scan.problems else ""
            raise UsageError(f"Found no captioned image in {path}.{cause} See docs/collections.md for the layouts.")
        record_captions(folder, scan)
    return IndexReport(
        name, " and ".join(scan.layouts), about["images"], about["captions"], scan.problems, scan.unlisted
    )
