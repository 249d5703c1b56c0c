"""Making a collection of images, or a corpus of text, searchable."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from phraselens.contracts import Failure, Location, Runtime, Undecodable
from phraselens.errors import UsageError, missing_file
from phraselens.inference import Inference
from phraselens.jobs.images import Images
from phraselens.sources import files
from phraselens.sources.collection.archives import save_seek_points
from phraselens.sources.collection.corpus import corpus_files, is_corpus, sentences_of
from phraselens.sources.collection.freshness import record_captions, versions_of
from phraselens.sources.collection.index_files import check_name, clear_folder, new_index, read_about
from phraselens.sources.collection.layouts import Scan
from phraselens.sources.collection.parquet import columns_of
from phraselens.sources.collection.writing import write_index
from phraselens.sources.members import GZIP
from phraselens.store import Store, StrPath
from phraselens.store.image_list import seek_points_of
from phraselens.store.outcomes import EmbeddingTable
from phraselens.text import spaced_words
from phraselens.workspace import Workspace
from phraselens_models.streams import batched

T = TypeVar("T")


@dataclass(frozen=True)
class IndexReport:
    """`kind` is captions, content or corpus; a corpus's `captions` are its sentences.

    `skipped` says why each image was left out. `unlisted` counts those that a captions file does not name.
    """

    name: str
    layout: str
    images: int
    captions: int
    skipped: list[str]
    unlisted: int = 0
    kind: str = "captions"


def index(
    path: StrPath,
    name: str,
    *,
    captions: StrPath | None = None,
    text_column: str | None = None,
    encoding: str = "utf-8",
    folder_names: bool = False,
    by_content: bool = False,
    corpus: bool = False,
    replace: bool = False,
    store: Store | StrPath | None = None,
    runtime: Runtime | None = None,
    offline: bool = False,
    progress: Callable[[int], object] = lambda count: None,
    on_stage: Callable[[str, int | None], object] = lambda unit, total: None,
) -> IndexReport:
    """Index what is at `path` under `name`. Any error leaves an earlier index as it was.

    Images are found by their captions, or `by_content` where they have none. Text without images is a `corpus`.
    `progress` hears how many more are done. `on_stage` hears what it counts from then on, and how many there are.
    """
    check_name(name)
    root, store = Path(path).resolve(), Store.of(store)
    if not root.exists():
        raise missing_file(Path(path), "file or folder")
    if by_content + corpus + folder_names > 1 or (corpus and captions):
        raise UsageError(
            "--by-content, --corpus and --folder-names exclude each other, and a corpus has no --captions."
        )
    scan = Scan(root, Path(captions) if captions else None, text_column, encoding, folder_names)
    with new_index(store, name) as folder:
        if (old := store.collections().get(name)) and not replace and read_about(old)["path"] != str(root):
            origin = read_about(old)["path"] or "a pack"
            raise UsageError(f"The name {name!r} is taken by {origin}. Use another --name, or --replace.")
        indexer = _Indexer(name, folder, Workspace(store, runtime, offline), progress, on_stage)
        if corpus:
            return indexer.corpus(scan)
        return indexer.content(scan) if by_content else indexer.whichever_fits(scan)


@dataclass(frozen=True)
class _Indexer:
    name: str
    folder: Path
    workspace: Workspace
    progress: Callable[[int], object]
    on_stage: Callable[[str, int | None], object]

    def whichever_fits(self, scan: Scan) -> IndexReport:
        def on_blank(image: Location) -> None:
            scan.problems.append(f"{scan.folder / str(image)} has an empty caption")

        captions = ((image, spaced_words(text)) for image, text in self._counted(scan.entries(), "captions"))
        about = write_index(self.folder, captions, self._about(scan), on_blank)
        if about["images"]:
            self._save_seek_points(scan)
            return self._report(scan, about)
        clear_folder(self.folder)
        if not (scan.problems or scan.captions) and is_corpus(scan.root, scan.encoding):
            return self.corpus(scan)
        if scan.captions or scan.column or scan.folder_names or scan.tables:  # captions were expected
            raise _nothing_found(scan, "captioned image")
        return self.content(scan)

    def content(self, scan: Scan) -> IndexReport:
        from phraselens.sources.content.writing import write_content_index

        scan = replace(scan, captioned=False, layouts={}, problems=[], tables=[], sources=[])
        if not (listed := list(dict.fromkeys(image for image, _ in scan.entries()))):
            raise _nothing_found(scan, "image")
        self._save_seek_points(scan)
        store, placed = self.workspace.store, [self._placed(scan, image) for image in listed]
        images = Images(placed, len(placed), partial(files.identify, store=store), store)
        seen = images.through(Inference(self.workspace.embedder(), EmbeddingTable(store)))

        def embedded() -> Iterator[tuple[Location, str, np.ndarray]]:
            for image, (at, sha256, [outcome]) in zip(listed, self._counted(seen, "images", len(listed)), strict=True):
                if isinstance(outcome, Undecodable | Failure):
                    scan.problems.append(f"{at}: {outcome.reason}")
                else:
                    yield image, str(sha256), outcome

        weights = {"weights": self.workspace.query_encoder().fingerprint}
        if not (about := write_content_index(self.folder, embedded(), self._about(scan) | weights))["images"]:
            raise _nothing_found(scan, "readable image")
        return self._report(scan, about)

    def corpus(self, scan: Scan) -> IndexReport:
        texts = corpus_files(scan.root)
        about = {
            "path": str(scan.root),
            "folder": None,
            "kind": "corpus",
            "tables": texts,
            "versions": versions_of(texts),
        }
        sentences = self._counted(sentences_of(texts, scan.column, scan.encoding), "sentences")
        if not (about := write_index(self.folder, ((None, words) for words in sentences), about))["captions"]:
            raise UsageError(f"Found no text in {scan.root}. A corpus is text, JSON Lines, CSV, TSV or Parquet files.")
        return IndexReport(self.name, "text", 0, about["captions"], [], kind="corpus")

    def _about(self, scan: Scan) -> dict[str, Any]:
        return {"path": str(scan.root), "folder": str(scan.folder), "tables": scan.tables}

    def _report(self, scan: Scan, about: dict[str, Any]) -> IndexReport:
        record_captions(self.folder, scan)
        layout, kind = " and ".join(scan.layouts), about.get("kind", "captions")
        return IndexReport(self.name, layout, about["images"], about["captions"], scan.problems, scan.unlisted, kind)

    def _counted(self, items: Iterable[T], unit: str, total: int | None = None) -> Iterator[T]:
        self.on_stage(unit, total)
        for batch in batched(items, 1 if total else 1024):
            self.progress(len(batch))
            yield from batch

    def _placed(self, scan: Scan, image: Location) -> Location:
        seek_points = str(seek_points_of(self.folder, image.path)) if image.path.lower().endswith(GZIP) else ""
        return image._replace(path=f"{scan.folder}/{image.path}", seek_points=seek_points)

    def _save_seek_points(self, scan: Scan) -> None:
        for archive in (Path(path) for path in scan.sources if path.lower().endswith(GZIP)):
            save_seek_points(archive, seek_points_of(self.folder, archive.relative_to(scan.folder).as_posix()))


def _nothing_found(scan: Scan, what: str) -> UsageError:
    advice = "See docs/collections.md for the layouts."
    if scan.problems:
        advice = f"{scan.problems[0]}. {advice}"
    elif table := next((name for name in scan.files() if name.endswith(".parquet")), None):
        advice = (
            f"{table} has no column of images, only {', '.join(columns_of(scan.folder / table)[0])}. If it names image "
            "files, index their folder and give it as --captions. To count the phrases of its text, add --corpus."
        )
    elif any(name.lower().endswith(".zim") for name in scan.files()):
        advice = (
            "Its pages show none but icons. Of Kiwix's Wikipedia, download the `maxi` file: `nopic` has no pictures."
        )
    return UsageError(f"Found no {what} in {scan.root}. {advice}")
