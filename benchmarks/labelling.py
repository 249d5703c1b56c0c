"""Images a second from files into an empty store, beside the stock loops and OpenVINO."""

import json
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import stock
from harness import in_own_process, peak_memory, race, table

IMAGES = 200


def _empty_store(models):
    """Holds only what is made once a model, such as its int8 file."""
    folder = tempfile.TemporaryDirectory()
    Path(folder.name, "models").symlink_to(models)
    return folder


def _indices(ids):
    from phraselens_models.catalog.tables import imagenet_ids

    return list(map(imagenet_ids(1000).index, ids))


def command_line(paths, models, *options):
    with _empty_store(models) as store:
        started = time.perf_counter()
        command = [
            sys.executable,
            "-m",
            "phraselens",
            "label",
            *paths,
            "--store",
            store,
            "-o",
            f"{store}/out",
            *options,
        ]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            [ready] = [time.perf_counter() for line in process.stderr if line.startswith("Running")]
        rate = len(paths) / (time.perf_counter() - ready)
        ids = [json.loads(line)["label_id"] for line in Path(store, "out").read_text().splitlines()]
    return {"rate": rate, "startup": ready - started, "top": _indices(ids)}


def api(paths, models, embed=False):
    started = time.perf_counter()
    import phraselens
    from phraselens.adapters import adapt_embedder
    from phraselens.inference import Inference
    from phraselens.sources import files
    from phraselens.store.outcomes import EmbeddingTable

    with _empty_store(models) as folder, phraselens.Store(folder) as store:
        model = phraselens.open_embedder(store=store) if embed else phraselens.open_labeler(store=store)
        _ = model.runner, model.key
        ready, top = time.perf_counter(), []
        if embed:
            images = files.identify(files.find_images(paths), store)
            Inference(adapt_embedder(model), EmbeddingTable(store)).get(images, partial(files.open_image, store=store))
        else:
            top = [image.label.id for image in phraselens.label(*paths, model=model, store=store)]
        return {"rate": len(paths) / (time.perf_counter() - ready), "startup": ready - started, "top": _indices(top)}


def _at_its_best(loop, paths):
    trials = [(size, workers) for size in (4, 8, 32) for workers in (0, 1)]
    best = max(trials, key=lambda trial: in_own_process(partial(loop, paths[:64], *trial))["rate"])
    print(f"\nThe stock loop is fastest with batches of {best[0]} and {best[1]} loader workers.")
    return best


def _photos(folder):
    return sorted(map(str, folder.iterdir()))[:IMAGES]


def _show(title, rows, agreement):
    reference = next(iter(rows.values()))
    columns = {
        "Images a second": lambda row: f"{row['rate']:.1f}",
        "Ratio": lambda row: f"{row['rate'] / reference['rate']:.2f}",
        "Start-up": lambda row: f"{row['startup']:.1f} s",
        "Peak memory": peak_memory,
    }
    if agreement:
        columns["Same top-1"] = lambda row: f"{sum(map(int.__eq__, row['top'], reference['top'])) / IMAGES:.1%}"
    table(title, rows, columns)


def label(data, scratch):
    best = _at_its_best(stock.timm_loop, _photos(data / "imagenet"))
    command_line(_photos(data / "imagenet")[:1], scratch, "--precision", "int8")
    for folder in ("imagenet", "flickr/images"):
        paths = _photos(data / folder)
        contenders = {
            "Stock timm loop, fp32": partial(stock.timm_loop, paths, *best),
            "OpenVINO": partial(stock.openvino_loop, paths),
            "`label`": partial(command_line, paths, scratch),
            "`phraselens.label()`": partial(api, paths, scratch),
            "`label --precision int8`": partial(command_line, paths, scratch, "--precision", "int8"),
        }
        _show(f"Labelling {IMAGES} photos of {folder}", race(contenders), agreement=True)


def embed(data, scratch):
    paths = _photos(data / "imagenet")
    loop = partial(stock.open_clip_loop, paths, *_at_its_best(stock.open_clip_loop, paths))
    rows = race({"Stock open_clip loop, fp32": loop, "phraselens": partial(api, paths, scratch, True)})
    _show(f"Embedding {IMAGES} photos of imagenet", rows, agreement=False)
