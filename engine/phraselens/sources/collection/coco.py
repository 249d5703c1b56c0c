"""COCO as it is unpacked: `annotations/captions_val2017.json` describes the folder `val2017`."""

import re
from collections.abc import Iterable
from pathlib import Path

_CAPTIONS = re.compile(r"(?:.*/)?captions_([a-z]+\d{4})\.json")


def split_folder(table: Path | str, folder: Path) -> str | None:
    """Where the images of this captions file are, if it is COCO's and they were unpacked in `folder`."""
    if not (found := _CAPTIONS.fullmatch(Path(table).as_posix())):
        return None
    split = found[1]
    places = (f"{split}/{split}", split, f"images/{split}")
    return next((place for place in places if (folder / place).is_dir()), "" if folder.name == split else None)


def coco_tables(folder: Path, files: Iterable[str]) -> dict[Path, str]:
    """Each captions file, with the folder of its images. A split's own folder has them beside it."""
    tables = [folder / name for name in files if name.endswith(".json") and _CAPTIONS.fullmatch(name)]
    beside = (above / "annotations" / f"captions_{folder.name}.json" for above in folder.parents[:2])
    places = {table: split_folder(table, folder) for table in tables or filter(Path.is_file, beside)}
    return {table: place for table, place in places.items() if place is not None}
