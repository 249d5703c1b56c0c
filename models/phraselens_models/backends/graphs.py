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
from torch import Tensor, nn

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
    """Both take a whole batch. They are apart because `head` stays in fp32."""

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
        return head.infer([body.infer([pixels], share_inputs=True)[0]])[0]


def graphs_of(blueprint: Blueprint, runtime: Runtime) -> Graphs | None:
    """None for a network that OpenVINO cannot convert faithfully, which then runs in torch."""
    folder = platformdirs.user_cache_path("phraselens", False) / f"openvino-{ov.get_version().split('-')[0]}-{_LAYOUT}"
    names = f"body-{blueprint.body_key}", f"head-{blueprint.key}"
    paths = [folder / f"{name}-{runtime.batch_size or 'auto'}.xml" for name in names]
    body, head = map(_kept, paths)
    if body and head:
        return Graphs(body, head)
    network = blueprint.build()
    if not body and (body := _converted_body(network, runtime.batch_size or cpu_batch_size(network.body))):
        if runtime.precision == "int8":
            from phraselens_models.backends.int8 import quantised

            body = quantised(body, network.preprocessing)
        _keep(body, paths[0])
    if body and not head and (head := _faithful(network.head, _random(2, *body.output().shape) / 256, 2)):
        _keep(head, paths[1])
    if runtime.precision == "int8" and not (body and head):
        raise ModelUsageError("OpenVINO cannot run this model, so it has no int8 form. Use --precision auto.")
    return Graphs(body, head) if body and head else None


def _converted_body(network: Network, batch_size: int) -> Graph | None:
    body = fold_batch_norm(network.body.eval().requires_grad_(False), network.preprocessing.size)
    whole = FromPixels(body, Network(body, nn.Identity(), network.preprocessing), Runtime("cpu", "fp32"))
    return _faithful(whole, _random(2, batch_size, *network.preprocessing.size, 3))


def _random(*shape: int) -> Tensor:
    return torch.randint(256, shape, dtype=torch.uint8, generator=torch.Generator().manual_seed(0))


@torch.no_grad()
def _faithful(module: nn.Module, inputs: Tensor, compared: int | None = None) -> Graph | None:
    """Traced on one input, and checked on another. Past the first numbers `compared`, ties may fall otherwise."""
    example, probe = inputs
    try:
        graph = converted(module, example)
        ours = torch.from_numpy(compiled(graph)([probe.numpy()])[0][:, :compared])
    except Exception as error:  # tracing and each converter raise their own types
        log.debug("OpenVINO cannot convert this model: %s", error)
        return None
    theirs = module(probe)[:, :compared]
    return graph if torch.dist(ours, theirs) <= 1e-2 * theirs.norm() else None


def _kept(path: Path) -> Graph | None:
    with suppress(RuntimeError):  # not there yet, or damaged
        return ov.Core().read_model(path)
    return None


def _keep(graph: Graph, path: Path) -> None:
    with suppress(OSError, RuntimeError):  # with a full or read-only cache, each run converts again
        path.parent.mkdir(parents=True, exist_ok=True)
        remove_abandoned(path.parent, ".draft-*")
        with tempfile.TemporaryDirectory(prefix=".draft-", dir=path.parent) as draft, in_use(Path(draft)):
            ov.save_model(graph, Path(draft, path.name), compress_to_fp16=False)
            for name in (path.with_suffix(".bin").name, path.name):  # the weights, and then what names them
                with Path(draft, name).open("rb+") as file:
                    os.fsync(file.fileno())
                Path(draft, name).replace(path.with_name(name))
