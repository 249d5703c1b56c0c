import phraselens
from phraselens.cli import options as o
from phraselens.cli.reporting import save_images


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
    save_images(job, out.output, out.form)
