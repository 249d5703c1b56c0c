"""Bytes in the store for each image and caption."""

import phraselens
from extraction import timed_command
from harness import table
from phraselens.transfer.joining import join_store


def main(data, scratch):
    report = phraselens.index(data / "flickr", "flickr", replace=True)
    timed_command("label", "--source", "flickr", "--embed", "-o", "/dev/null")
    with phraselens.Store() as used, phraselens.Store(scratch) as store:
        join_store(used, store)
        pages = dict(store.database.rows("SELECT name, sum(pgsize) FROM dbstat GROUP BY name"))
        rows = {}
        for title, name in (("A label", "labels"), ("A CLIP embedding", "embeddings"), ("A file's hash", "digests")):
            [(count,)] = store.database.rows(f"SELECT count(*) FROM {name}")
            rows[title] = {"bytes": sum(size for part, size in pages.items() if name in part) / count}
        files = {path.name: path.stat().st_size for path in used.collections()["flickr"].rglob("*") if path.is_file()}
    rows["An indexed image"] = {"bytes": files.pop("images.sqlite") / report.images}
    rows["An indexed caption"] = {"bytes": sum(files.values()) / report.captions}
    table("Store size", rows, {"Bytes": lambda row: f"{row['bytes']:,.0f}"})
