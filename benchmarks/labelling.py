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

IMAGES, LARGE_IMAGES = 600, 40


def _indices(ids):
    from phraselens_models.catalog.tables import imagenet_ids

    return list(map(imagenet_ids(1000).index, ids))


def command_line(paths, command, *options):
    """The clock starts when the first model is ready."""
    with tempfile.TemporaryDirectory() as store:
        started, out = time.perf_counter(), Path(store, "out.npy" if command == "embed" else "out")
        arguments = [sys.executable, "-m", "phraselens", command, *paths, "--store", store, "-o", out, *options]
        with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
            ready, *_ = [time.perf_counter() for line in process.stderr if line.startswith("Running")]
        rate = len(paths) / (time.perf_counter() - ready)
        lines = out.read_text().splitlines() if command == "label" else ()
    return {"rate": rate, "startup": ready - started, "top": _indices(json.loads(line)["label_id"] for line in lines)}


def api(paths, command):
    started = time.perf_counter()
    import phraselens

    with tempfile.TemporaryDirectory() as folder, phraselens.Store(folder) as store:
        model = (phraselens.open_embedder if command == "embed" else phraselens.open_labeler)(store=store)
        _ = model.runner, model.key
        ready, top = time.perf_counter(), []
        if command == "embed":
            list(phraselens.embed(*paths, clip_model=model, store=store))
        else:
            top = [image.label.id for image in phraselens.label(*paths, model=model, store=store)]
        return {"rate": len(paths) / (time.perf_counter() - ready), "startup": ready - started, "top": _indices(top)}


def _at_its_best(loop, paths):
    trials = [(size, workers) for size in (4, 8, 32) for workers in (0, 1)]
    best = max(trials, key=lambda trial: in_own_process(partial(loop, paths[:32], *trial))["rate"])
    print(f"\nThe stock loop is fastest with batches of {best[0]} and {best[1]} loader workers.")
    return partial(loop, paths[:100], *best)


def _photos(data, scratch):
    """Copies differ in a few last bytes. The large ones are enlarged, with grain, to files as big as a camera's."""
    from PIL import Image

    sets = {name: sorted(map(str, (data / name).iterdir()))[:IMAGES] for name in ("imagenet", "flickr/images")}
    for number, path in enumerate(sets["imagenet"] * (IMAGES // len(sets["imagenet"]) - 1)):
        (copy := scratch / f"copy-{number}.jpg").write_bytes(Path(path).read_bytes() + bytes(number + 1))
        sets["imagenet"].append(str(copy))
    grain, large = Image.effect_noise((4000, 3000), 40).convert("RGB"), []
    for number, path in enumerate(sets["imagenet"][:LARGE_IMAGES]):
        large.append(str(scratch / f"{number}.jpg"))
        Image.blend(Image.open(path).convert("RGB").resize(grain.size), grain, 0.1).save(large[-1], quality=92)
    return sets | {"12 megapixels": large}


def _show(title, rows):
    reference = rows["OpenVINO"]
    columns = {
        "Images a second": lambda row: f"{row['rate']:.1f}",
        "Of OpenVINO": lambda row: f"{row['rate'] / reference['rate']:.2f}",
        "Start-up": lambda row: f"{row['startup']:.1f} s",
        "Peak memory": peak_memory,
    }
    table(title, rows, columns)


def label(data, scratch):
    for name, paths in _photos(data, scratch).items():
        contenders = {
            "OpenVINO": partial(stock.openvino_loop, paths),
            "`label`": partial(command_line, paths, "label"),
            "`phraselens.label()`": partial(api, paths, "label"),
            "`label --precision int8`": partial(command_line, paths, "label", "--precision", "int8"),
        }
        if name == "imagenet":
            for precision in ("auto", "int8"):  # each is converted once
                command_line(paths[:1], "label", "--embed", "--precision", precision)
            contenders["`label --embed`"] = partial(command_line, paths[:300], "label", "--embed")
            contenders["Stock timm loop, fp32"] = _at_its_best(stock.timm_loop, paths)
        _show(f"Labelling {len(paths)} photos of {name}", race(contenders))


def embed(data, scratch):
    for name, paths in _photos(data, scratch).items():
        contenders = {
            "OpenVINO": partial(stock.openvino_loop, paths, True),
            "`embed`": partial(command_line, paths, "embed"),
        }
        if name == "imagenet":
            command_line(paths[:1], "embed")
            contenders["`phraselens.embed()`"] = partial(api, paths, "embed")
            contenders["Stock open_clip loop, fp32"] = _at_its_best(stock.open_clip_loop, paths)
        _show(f"Embedding {len(paths)} photos of {name}", race(contenders))
