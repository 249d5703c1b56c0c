"""Labelling on a GPU beside a tuned stock loop. Needs only `models/`, torch, torchvision and timm.

Usage: python benchmarks/gpu.py PHOTOS [MODEL]   (a folder of JPEG files; a model name or folder)
"""

import os
import sys
import time
from functools import partial
from itertools import product
from pathlib import Path

from harness import in_own_process, peak_memory, race, table
from stock import MODEL, Photos

IMAGES = int(os.environ.get("BENCHMARK_IMAGES", 20_000))
DEVICE = os.environ.get("BENCHMARK_DEVICE", "cuda")


def _paths(folder, count):
    files = sorted(path for path in Path(folder).iterdir() if path.suffix.lower() in (".jpg", ".jpeg"))
    return [files[number % len(files)] for number in range(count)] if count else files


def stock_loop(folder, name):
    """A DataLoader on all cores, autocast and channels-last. Timing starts once its workers have."""
    import timm
    import torch

    from phraselens_models.catalog.classifiers import open_classifier
    from phraselens_models.catalog.weights import read_tensors
    from phraselens_models.streams import usable_cores

    classifier, torch.backends.cudnn.benchmark = open_classifier(name), True
    model = classifier.create().eval()
    model.load_state_dict(read_tensors(classifier.checkpoint))
    model.to(DEVICE, memory_format=torch.channels_last)
    photos = Photos(
        _paths(folder, IMAGES), timm.data.create_transform(**timm.data.resolve_data_config({}, classifier.config))
    )
    loader = torch.utils.data.DataLoader(
        photos, 128, num_workers=usable_cores(), pin_memory=True, persistent_workers=True
    )
    with torch.inference_mode(), torch.autocast(DEVICE, enabled=DEVICE != "cpu"):

        def top_of(batch):
            return model(batch.to(DEVICE, non_blocking=True, memory_format=torch.channels_last)).argmax(dim=1)

        top_of(next(iter(loader))).tolist()
        ready = time.perf_counter()
        top = torch.cat([top_of(batch) for batch in loader]).tolist()
    return {"rate": len(top) / (time.perf_counter() - ready), "top": top}


def ours(folder, name, count, options):
    from phraselens_models import Picture, Runtime
    from phraselens_models.catalog.classifiers import open_classifier

    classifier, paths = open_classifier(name, Runtime(DEVICE, **options)), _paths(folder, count)
    list(classifier.rows(Picture(path.read_bytes()) for path in paths[: count // 20]))
    ready = time.perf_counter()
    top = [int(row[0]) for row in classifier.rows(Picture(path.read_bytes()) for path in paths)]
    return {"rate": len(top) / (time.perf_counter() - ready), "top": top}


def main(folder, name=MODEL):
    exact = in_own_process(partial(ours, folder, name, 0, {"precision": "fp32"}))["top"]
    variants = {"`label`": {}}
    if DEVICE == "cpu":
        variants["`--compile`"] = {"compile": True}
    else:  # compiling is of no use to a GPU that waits for the CPU's decoder
        variants["`--gpu-decode`"] = {"gpu_decode": True}
        variants["`--gpu-decode --compile`"] = {"gpu_decode": True, "compile": True}
    contenders = {title: partial(ours, folder, name, IMAGES, options) for title, options in variants.items()}
    rows = race({"Tuned stock loop": partial(stock_loop, folder, name), **contenders})
    columns = {
        "Images a second": lambda row: f"{row['rate']:,.0f}",
        "Ratio": lambda row: f"{row['rate'] / rows['Tuned stock loop']['rate']:.2f}",
        "Same top-1 as fp32": lambda row: f"{sum(map(int.__eq__, row['top'], exact)) / min(len(exact), IMAGES):.1%}",
        "Peak host memory": peak_memory,
    }
    table(f"Labelling {IMAGES:,} JPEG files on {DEVICE}", rows, columns)
    devices = {device: partial(text_layers, device) for device in dict.fromkeys(("cpu", DEVICE))}
    table("CLIP's text layers", race(devices), {"Phrases a second": lambda row: f"{row['rate']:,.0f}"})


def text_layers(device):
    """The four layers that a scorer for CLIP runs, in fp32 with random weights, on phrases of three tokens."""
    import torch

    from phraselens_models.backends.text_layers import ClipLayers

    shapes = {
        "attn.in_proj_": (1536, 512),
        "attn.out_proj.": (512, 512),
        "mlp.c_fc.": (2048, 512),
        "mlp.c_proj.": (512, 2048),
    }
    tensors = {"token_embedding.weight": torch.randn(49408, 512), "positional_embedding": torch.randn(77, 512)}
    for layer, (name, shape) in product(range(4), (shapes | {"ln_1.": (512,), "ln_2.": (512,)}).items()):
        prefix = f"transformer.resblocks.{layer}.{name}"
        tensors |= {f"{prefix}weight": torch.randn(shape) / 50, f"{prefix}bias": torch.zeros(shape[0])}
    layers = ClipLayers(tensors, 4, 8, True, torch.float32, device)
    batches = [[(0, *text) for text in batch] for batch in torch.randint(49408, (9, 512, 3)).tolist()]
    layers(batches.pop())
    ready = time.perf_counter()
    return {"rate": sum(len(layers(batch)) for batch in batches) / (time.perf_counter() - ready)}


if __name__ == "__main__":
    main(*sys.argv[1:])
