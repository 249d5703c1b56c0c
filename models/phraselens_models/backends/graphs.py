"""A network as OpenVINO graphs, which fuse its layers. They are converted once and kept in the user's cache."""

import logging
import os
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import platformdirs
import torch
from torch import nn

from phraselens_models.backends.devices import best_precision
from phraselens_models.backends.folding import fold_batch_norm
from phraselens_models.backends.network import Blueprint, Network, cpu_batch_size
from phraselens_models.backends.tuning import FromPixels
from phraselens_models.backends.vino import Graph, compiled, converted, ov
from phraselens_models.errors import ModelUsageError
from phraselens_models.files import in_use, remove_abandoned
from phraselens_models.runtime import Runtime

log = logging.getLogger("phraselens.models")
_LAYOUT = 1  # raise it when a change here alters the graphs


class Graphs(NamedTuple):
    """`body` takes a batch of pixels, and `head` one row of what that gives."""

    body: Graph
    head: Graph


class GraphForward:
    """Any number of threads may call it, of which `streams` run at once."""

    def __init__(self, graphs: Graphs, precision: str, streams: int) -> None:
        self.batch_size = graphs.body.input().shape[0]
        has_convolutions = sum(node.get_type_name() == "Convolution" for node in graphs.body.get_ops()) > 1
        # OpenVINO quantises a transformer's activations as it goes, but only from fp32.
        is_bf16 = precision == "bf16" or (precision == "int8" and has_convolutions and best_precision("cpu") == "bf16")
        self._models = (
            compiled(graphs.body, "bf16" if is_bf16 else "f32", streams),
            compiled(graphs.head, "f32", streams),
        )
        self._own = threading.local()
        # OpenVINO's bindings set themselves up on first use, and deadlock if two threads do that at once.
        self(np.zeros(graphs.body.input().shape, np.uint8))

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        if not vars(self._own):
            self._own.requests = [model.create_infer_request() for model in self._models]
        body, head = self._own.requests
        return np.concatenate([head.infer([row[None]])[0] for row in body.infer([pixels], share_inputs=True)[0]])


def graphs_of(blueprint: Blueprint, runtime: Runtime) -> Graphs | None:
    """None for a network that OpenVINO cannot convert faithfully, which then runs in torch."""
    variant = [blueprint.key, runtime.batch_size or "auto", _LAYOUT, ov.get_version().split("-")[0]]
    folder = platformdirs.user_cache_path("phraselens", False) / "-".join(map(str, variant))
    with suppress(RuntimeError):  # not there yet, or damaged
        return Graphs._make(ov.Core().read_model(folder / f"{part}.xml") for part in Graphs._fields)
    network = blueprint.build()
    graphs = _converted(network, runtime.batch_size or cpu_batch_size(network.body))
    if runtime.precision == "int8":
        from phraselens_models.backends.int8 import quantised

        if not graphs:
            raise ModelUsageError("OpenVINO cannot run this model, so it has no int8 form. Use --precision auto.")
        graphs = graphs._replace(body=quantised(graphs.body, network.preprocessing))
    if graphs:
        _keep(graphs, folder)
    return graphs


@torch.no_grad()
def _converted(network: Network, batch_size: int) -> Graphs | None:
    body = fold_batch_norm(network.body.eval().requires_grad_(False), network.preprocessing.size)
    whole = FromPixels(body, Network(body, nn.Identity(), network.preprocessing), Runtime("cpu", "fp32"))
    shape, seeded = (batch_size, *network.preprocessing.size, 3), torch.Generator().manual_seed(0)
    example, probe = torch.randint(256, (2, *shape), dtype=torch.uint8, generator=seeded)
    features = whole(probe)
    try:
        graphs = Graphs(converted(whole, example), converted(network.head, torch.ones_like(features[:1])))
        pairs = [(compiled(graphs.body)([probe.numpy()])[0], features)]
        pairs.append((compiled(graphs.head)([features[:1].numpy()])[0][:, :2], network.head(features[:1])[:, :2]))
    except Exception as error:  # tracing and each converter raise their own types
        log.debug("OpenVINO cannot convert this model: %s", error)
        return None
    is_faithful = all(torch.dist(torch.from_numpy(ours), theirs) <= 1e-2 * theirs.norm() for ours, theirs in pairs)
    return graphs if is_faithful else None


def _keep(graphs: Graphs, folder: Path) -> None:
    with suppress(OSError, RuntimeError):  # with a full or read-only cache, each run converts again
        folder.parent.mkdir(parents=True, exist_ok=True)
        remove_abandoned(folder.parent, ".draft-*")
        with tempfile.TemporaryDirectory(prefix=".draft-", dir=folder.parent) as draft, in_use(Path(draft)):
            folder.mkdir(exist_ok=True)
            for part, graph in graphs._asdict().items():
                ov.save_model(graph, Path(draft, f"{part}.xml"), compress_to_fp16=False)
            for path in sorted(Path(draft).iterdir(), key=lambda path: path.suffix):  # weights, then what names them
                with path.open("rb+") as file:
                    os.fsync(file.fileno())
                path.replace(folder / path.name)
