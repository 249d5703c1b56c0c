"""Inference on the CPU: one single-threaded stream a core, each decoding its own small batches."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np
import torch

from phraselens_models.backends.devices import best_precision
from phraselens_models.backends.network import Blueprint, Forward, Row, cpu_batch_size, with_gaps
from phraselens_models.backends.threads import single_threaded_streams
from phraselens_models.backends.tuning import tuned
from phraselens_models.runtime import Runtime
from phraselens_models.streams import batched, map_ahead, usable_cores


class CpuRunner:
    """OpenVINO runs what it can. torch runs the rest: --compile, precisions that must be emulated, and odd layers."""

    def __init__(self, blueprint: Blueprint, runtime: Runtime) -> None:
        from phraselens_models.backends.graphs import GraphForward, graphs_of

        self.preprocessing, self.streams = blueprint.preprocessing, runtime.workers or usable_cores()
        self.pool = single_threaded_streams(self.streams)
        self.forward: Callable[[np.ndarray], np.ndarray]
        is_native = runtime.precision in ("fp32", best_precision("cpu")) and not runtime.compile
        if (is_native or runtime.precision == "int8") and (graphs := graphs_of(blueprint, runtime)):
            self.forward = GraphForward(graphs, runtime.precision, self.streams)
            self.batch_size = self.forward.batch_size
            return
        network = blueprint.build()
        self.forward = partial(_in_torch, tuned(network, runtime))
        self.batch_size = runtime.batch_size or cpu_batch_size(network.body)
        if runtime.compile:  # compile once, before the streams race to
            self.pool.submit(self._infer, []).result()

    def run(self, images: Iterable[bytes]) -> Iterator[Row]:
        for rows in map_ahead(self.pool, self._run_batch, batched(images, self.batch_size), 4 * self.streams):
            yield from rows

    def _run_batch(self, images: list[bytes]) -> list[Row]:
        decoded = [self.preprocessing.pixels(data) for data in images]
        usable = [pixels for pixels in decoded if isinstance(pixels, np.ndarray)]
        return with_gaps(self._infer(usable) if usable else (), decoded)

    def _infer(self, images: list[np.ndarray]) -> np.ndarray:
        # Kernels are picked by shape, so only a full batch keeps a result independent of its company.
        batch = np.zeros((self.batch_size, *self.preprocessing.size, 3), np.uint8)
        for slot, pixels in enumerate(images):
            batch[slot] = pixels
        return self.forward(batch)


@torch.inference_mode()
def _in_torch(forward: Forward, pixels: np.ndarray) -> np.ndarray:
    return forward(torch.from_numpy(pixels)).numpy()
