import phraselens
from phraselens.cli import options as o
from phraselens.cli.reporting import Watch


def embed(
    *,
    paths: o.ImagePaths = None,
    source: o.WholeSource = None,
    encoding: o.Encoding = "utf-8",
    shard: o.ShardSpec = None,
    out: o.Output,
    hardware: o.Hardware,
    storage: o.Storage,
) -> None:
    """Write each image's CLIP embedding to a file.

    Formats: npy, with the paths in FILE.paths.txt, and parquet.
    """
    paths = o.listed_paths(paths, encoding)
    job = phraselens.embed(*paths, source=source, shard=shard, store=storage.opened, **hardware.arguments())
    with Watch("images", job.total) as watch:
        job.save(out.output, out.form, lambda images: watch.over(images, lambda x: x.error and f"{x.path}: {x.error}."))
    watch.finish()
