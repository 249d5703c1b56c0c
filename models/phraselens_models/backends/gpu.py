"""Inference on a GPU: threads decode, and each batch is uploaded while the one before it computes."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from phraselens_models.backends import gpu_decoding
from phraselens_models.backends.devices import is_out_of_memory
from phraselens_models.backends.network import Network, Row, with_gaps
from phraselens_models.backends.tuning import tuned
from phraselens_models.errors import ModelError
from phraselens_models.runtime import Runtime
from phraselens_models.streams import batched, map_ahead, usable_cores
from phraselens_models.types import Undecodable

log = logging.getLogger("phraselens.models")

Prepared = np.ndarray | bytes | Undecodable  # bytes are a JPEG left for the GPU to decode
_IMAGES_A_TASK = 8
_BYTES_A_PIXEL = 400  # room for a ResNet-50's or a ViT-L's live activations, with some to spare


@dataclass
class _InFlight:
    inputs: Sequence[Prepared]
    rows: Tensor
    done: torch.cuda.Event | None

    def wait(self) -> list[Row]:
        if self.done is not None:
            self.done.synchronize()
        return with_gaps(self.rows.numpy().copy(), self.inputs)


class GpuRunner:
    def __init__(self, network: Network, runtime: Runtime) -> None:
        self.runtime, self.preprocessing = runtime, network.preprocessing
        self.device = torch.device(runtime.device)
        self.forward = tuned(network, runtime)
        self.uploads = torch.cuda.Stream(self.device) if self.device.type == "cuda" else None
        self.batch_size = runtime.batch_size or self._fitting_batch_size()
        self.decoders = runtime.workers or usable_cores()
        self.pool = ThreadPoolExecutor(self.decoders, thread_name_prefix="decoding")

    def run(self, images: Iterable[bytes]) -> Iterator[Row]:
        ahead = 2 * max(self.decoders, self.batch_size // _IMAGES_A_TASK)
        tasks = map_ahead(self.pool, self._prepare, batched(images, _IMAGES_A_TASK), ahead)
        previous: list[_InFlight] = []
        for batch in batched((item for task in tasks for item in task), self.batch_size):
            current = self._start_within_memory(batch)
            yield from (row for part in previous for row in part.wait())
            previous = current
        yield from (row for part in previous for row in part.wait())

    def _fitting_batch_size(self) -> int:
        if self.uploads is None:
            return 64
        free, _ = torch.cuda.mem_get_info(self.device)
        height, width = self.preprocessing.size
        return max(1, min(256, free // (2 * _BYTES_A_PIXEL * height * width)))

    def _prepare(self, images: list[bytes]) -> list[Prepared]:
        on_gpu = self.runtime.gpu_decode and self.preprocessing.mode != "border"
        return [data if on_gpu and gpu_decoding.suits(data) else self.preprocessing.pixels(data) for data in images]

    def _start_within_memory(self, batch: list[Prepared]) -> list[_InFlight]:
        started = []
        while batch:
            part = batch[: self.batch_size]
            try:
                started.append(self._start(part))
                batch = batch[len(part) :]
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                if self.batch_size == 1:
                    raise ModelError(f"{self.device} has no room for one image. Use a smaller model.") from None
                self.batch_size //= 2
                log.warning("%s ran out of memory; going on with batches of %d.", self.device, self.batch_size)
        return started

    @torch.inference_mode()
    def _start(self, batch: list[Prepared]) -> _InFlight:
        # Few distinct shapes mean few kernel searches and, when compiled, a single CUDA graph.
        slots = self.batch_size if self.runtime.compile else min(self.batch_size, -(-len(batch) // 16) * 16)
        jpegs = gpu_decoding.decode([item for item in batch if isinstance(item, bytes)], self.device)
        if jpegs is None:
            return self._start([self.preprocessing.pixels(item) if isinstance(item, bytes) else item for item in batch])
        usable = [item for item in batch if not isinstance(item, Undecodable)]
        pixels = self._upload(usable, slots)
        jpeg_slots = [slot for slot, item in enumerate(usable) if isinstance(item, bytes)]
        gpu_decoding.resize_into(pixels, jpeg_slots, jpegs, self.preprocessing)
        if self.uploads is None:
            return _InFlight(batch, self.forward(pixels).cpu(), None)
        with torch.cuda.device(self.device):
            rows = self.forward(pixels).to("cpu", non_blocking=True)
            return _InFlight(batch, rows, torch.cuda.current_stream().record_event())

    def _upload(self, images: Sequence[np.ndarray | bytes], slots: int) -> Tensor:
        shape = (slots, *self.preprocessing.size, 3)
        if not any(isinstance(image, np.ndarray) for image in images):
            return torch.zeros(shape, dtype=torch.uint8, device=self.device)
        # torch recycles pinned blocks, and only after the copies that read them have finished.
        staging = torch.empty(shape, dtype=torch.uint8, pin_memory=self.uploads is not None)
        for slot, image in zip(staging.numpy(), images, strict=False):
            if isinstance(image, np.ndarray):
                slot[...] = image
        if self.uploads is None:
            return staging.to(self.device)
        with torch.cuda.stream(self.uploads):
            pixels = staging.to(self.device, non_blocking=True)
        compute = torch.cuda.current_stream(self.device)
        compute.wait_stream(self.uploads)
        pixels.record_stream(compute)
        return pixels
