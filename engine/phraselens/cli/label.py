from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from phraselens.cli import options as o
from phraselens.defaults import MODEL
from phraselens.errors import UsageError

_COLUMNS = ("path", "sha256", "label", "label_id", "confidence", "error")


def label(
    *,
    paths: Annotated[
        list[Path] | None, Argument(metavar="[PATH]...", help="Images or folders; - reads a list.")
    ] = None,
    source: Annotated[str | None, Option(metavar="NAME", help="Label this whole collection instead.")] = None,
    embed: Annotated[bool, Option("--embed", help="Also store each image's CLIP embedding.")] = False,
    model: o.ModelName = MODEL,
    encoding: o.Encoding = "utf-8",
    shard: o.ShardSpec = None,
    out: o.Output,
    hardware: o.Hardware,
    storage: o.Storage,
) -> None:
    """Give each image its top-1 label.

    Formats: jsonl, table, csv, watson, json.
    """
    from phraselens import open_embedder
    from phraselens.cli.reporting import Watch
    from phraselens.inputs.lines import STDIN, sound_lines
    from phraselens.output import formats
    from phraselens.pipeline.labelling import Labelling, find_images
    from phraselens.pipeline.shards import Shard
    from phraselens.sources.base import WEB_SOURCES
    from phraselens.sources.image_files import Location
    from phraselens.sources.registry import open_collection
    from phraselens_models.watson import as_reply

    if bool(paths) == bool(source):
        raise UsageError("Give either images and folders, or --source.")
    form = out.choose("jsonl") if shard else out.choose("jsonl", "table", "csv", "watson", "json")
    if paths == [STDIN]:
        paths = [Path(line.text) for line in sound_lines(STDIN, encoding) if line.text.strip()]
    store = storage.opened
    collection = open_collection(source, store) if source and source not in WEB_SOURCES else None
    files = [] if collection else store.downloads_of(source) if source else paths or []
    locations: Iterable[Location] = collection.locations() if collection else (found := find_images(files))
    total = collection.about["images"] if collection else len(found)
    labeler = hardware.labeler(model, store, encoding)
    if hasattr(labeler, "expect"):
        labeler.expect(collection.origins() if collection else map(str, found))
    embedder = open_embedder(hardware.clip_model, store, runtime=hardware.runtime(), offline=hardware.offline)
    labelling = Labelling(labeler, store, embedder if embed else None)
    part = Shard(shard, [model, hardware.clip_model, hardware.precision, embed]) if shard else None
    if part:
        locations, total = part.select(locations, container=lambda at: at.path), -(-total // part.count)
    inputs = [STDIN, *files, *o.model_inputs(model), *(collection.about.get("tables", ()) if collection else ())]
    with out.open(inputs) as destination, Watch("images", total) as watch:
        if labelling.embeddings:
            labelling.embeddings.on_computed = watch.note_image
        images = watch.over(labelling.run(locations, collection), lambda x: x.error and f"{x.path}: {x.error}.")
        rows = (image.to_dict() for image in images)
        if form == "watson":
            formats.write_watson((as_reply(image.path, image.outcome) for image in images), destination)
        elif form in ("csv", "table"):
            columns = [name for name in _COLUMNS if form == "csv" or name != "sha256"]
            formats.write_rows(({name: row.get(name) for name in columns} for row in rows), form, destination)
        else:
            formats.write_rows(part.mark(rows) if part else rows, form, destination)
    labelling.labels.report_reuse()
    watch.finish()
