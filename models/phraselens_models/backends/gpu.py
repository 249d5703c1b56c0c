"""Inference on a GPU: while one batch computes, threads decode and upload the next ones."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain
from typing import Any, TypeVar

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

T = TypeVar("T")
Prepared = np.ndarray | bytes | Undecodable  # bytes are a JPEG left for the GPU to decode
_IMAGES_A_TASK = 8
_UPLOADERS = 2  # one resizes while the other has the GPU's decoder
_BYTES_A_PIXEL = 400  # room for a ResNet-50's or a ViT-L's live activations, with some to spare


@dataclass
class _Uploaded:
    inputs: Sequence[Prepared]
    pixels: list[Tensor]  # on the device, in parts, for the inputs that could be decoded


@dataclass
class _InFlight:
    batch: _Uploaded  # kept until the GPU is done, or an uploader could be given its memory
    rows: list[Tensor]
    done: torch.cuda.Event | None

    def wait(self) -> list[Row]:
        if self.done is not None:
            self.done.synchronize()
        return with_gaps(chain.from_iterable(part.numpy().copy() for part in self.rows), self.batch.inputs)


class GpuRunner:
    def __init__(self, network: Network, runtime: Runtime) -> None:
        self.runtime = runtime
        self.preprocessing = network.preprocessing
        self.device = torch.device(runtime.device)
        self.is_cuda = self.device.type == "cuda"
        self.forward = tuned(network, runtime)
        self.batch_size = runtime.batch_size or self._fitting_batch_size()
        self.shrinking = threading.Lock()
        self.workers = runtime.workers or usable_cores()
        self.decoders = ThreadPoolExecutor(self.workers, "decoding")
        self.uploaders = ThreadPoolExecutor(_UPLOADERS, "uploading", self._use_own_stream)

    def run(self, images: Iterable[bytes]) -> Iterator[Row]:
        ahead = 2 * max(self.workers, self.batch_size // _IMAGES_A_TASK)
        prepared = chain.from_iterable(map_ahead(self.decoders, self._prepare, batched(images, _IMAGES_A_TASK), ahead))
        batches = batched(prepared, self.batch_size)
        # Only CUDA may be given work by several threads.
        uploaded = (
            map_ahead(self.uploaders, self._upload, batches, _UPLOADERS + 1)
            if self.is_cuda
            else map(self._upload, batches)
        )
        previous = None
        for batch in uploaded:
            current = self._start(batch)
            if previous:
                yield from previous.wait()
            previous = current
        if previous:
            yield from previous.wait()

    def _fitting_batch_size(self) -> int:
        if not self.is_cuda:
            return 64
        free, _ = torch.cuda.mem_get_info(self.device)
        height, width = self.preprocessing.size
        return max(1, min(256, free // (2 * _BYTES_A_PIXEL * height * width)))

    def _use_own_stream(self) -> None:
        torch.cuda.set_device(self.device)
        torch.cuda.set_stream(torch.cuda.Stream(self.device, priority=-1))

    def _prepare(self, images: list[bytes]) -> list[Prepared]:
        on_gpu = self.runtime.gpu_decode and self.preprocessing.mode != "border"
        return [data if on_gpu and gpu_decoding.suits(data) else self.preprocessing.pixels(data) for data in images]

    @torch.inference_mode()
    def _upload(self, batch: list[Prepared]) -> _Uploaded:
        parts = self._within_memory(self._upload_part, batch)
        if self.is_cuda:
            torch.cuda.current_stream().synchronize()
        return _Uploaded([item for inputs, _ in parts for item in inputs], [pixels for _, pixels in parts])

    def _upload_part(self, inputs: list[Prepared]) -> tuple[list[Prepared], Tensor]:
        jpegs = gpu_decoding.decode([item for item in inputs if isinstance(item, bytes)], self.device)
        if jpegs is None:
            return self._upload_part([self.preprocessing.pixels(x) if isinstance(x, bytes) else x for x in inputs])
        usable = [item for item in inputs if not isinstance(item, Undecodable)]
        pixels = torch.empty((len(usable), *self.preprocessing.size, 3), dtype=torch.uint8, device=self.device)
        if slots := [slot for slot, item in enumerate(usable) if isinstance(item, np.ndarray)]:
            # torch recycles pinned blocks, and only after the copies that read them have finished.
            staging = torch.empty((len(slots), *pixels.shape[1:]), dtype=torch.uint8, pin_memory=self.is_cuda)
            np.stack([usable[slot] for slot in slots], out=staging.numpy())
            pixels[slots] = staging.to(self.device, non_blocking=self.is_cuda)
        jpeg_slots = [slot for slot, item in enumerate(usable) if isinstance(item, bytes)]
        gpu_decoding.resize_into(pixels, jpeg_slots, jpegs, self.preprocessing)
        return inputs, pixels

    @torch.inference_mode()
    def _start(self, batch: _Uploaded) -> _InFlight:
        if not self.is_cuda:
            return _InFlight(batch, self._rows(batch), None)
        with torch.cuda.device(self.device):
            return _InFlight(batch, self._rows(batch), torch.cuda.current_stream().record_event())

    def _rows(self, batch: _Uploaded) -> list[Tensor]:
        return [rows for pixels in batch.pixels for rows in self._within_memory(self._rows_of_part, pixels)]

    def _rows_of_part(self, pixels: Tensor) -> Tensor:
        # Few distinct shapes mean few kernel searches and, when compiled, a single CUDA graph.
        count = len(pixels)
        slots = self.batch_size if self.runtime.compile else min(self.batch_size, count + -count % 16)
        if slots > count:
            pixels = torch.cat([pixels, pixels.new_zeros(slots - count, *pixels.shape[1:])])
        return self.forward(pixels)[:count].to("cpu", non_blocking=self.is_cuda)

    def _within_memory(self, work: Callable[[Any], T], images: list[Prepared] | Tensor) -> list[T]:
        """The work's result for each batch of the images. The batch size halves until one fits."""
        results = []
        while len(images):
            size = self.batch_size
            try:
                results.append(work(images[:size]))
                images = images[size:]
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                self._shrink_from(size)
        return results

    def _shrink_from(self, size: int) -> None:
        if size == 1:
            raise ModelError(f"{self.device} has no room for one image. Use a smaller model.") from None
        with self.shrinking:
            if self.batch_size == size:  # or another thread has done it
                self.batch_size //= 2
                log.warning("%s ran out of memory; going on with batches of %d.", self.device, self.batch_size)
