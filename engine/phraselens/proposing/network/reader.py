"""Running the shipped network over a chunk, on every core."""

import copy
import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache, partial

import numpy as np
import torch

from phraselens.chunks import Chunk
from phraselens.contracts import Runtime
from phraselens.proposing.network.blocks import GAP, Block, lay_out, sentence_lengths
from phraselens.proposing.network.concepts import ConceptNetwork, Outputs
from phraselens.proposing.network.vocabulary import WordFeatures, shipped_vocabulary
from phraselens_models.backends.devices import text_device, text_dtype
from phraselens_models.backends.threads import single_threaded_streams
from phraselens_models.streams import usable_cores

# Kernels are picked by shape, so only blocks of one size keep a result independent of its company.
# The libraries also keep a kernel for each shape that they meet, which would make memory grow.
_CPU_ROWS, _GPU_ROWS = 1024, 16384
_IMPOSSIBLE = -50.0  # a logit; a finite one can still be shown and added to


class ConceptReader:
    def __init__(self, network: ConceptNetwork, runtime: Runtime | None) -> None:
        self.vocabulary = shipped_vocabulary()
        self.device = text_device(runtime)
        self.dtype = text_dtype(runtime)
        self.network = _placed(network, self.device, self.dtype)
        self.rows = _CPU_ROWS if self.device == "cpu" else _GPU_ROWS
        self.workers = (runtime and runtime.workers) or usable_cores()

    def read(self, chunk: Chunk, longest: int) -> Outputs:
        """A row for each word of the chunk, which must have some."""
        words = self.vocabulary.speller.features(chunk)
        blocks = lay_out(sentence_lengths(chunk.words_left, self.rows - 1), self.rows)
        by_block = _streams(os.getpid(), self.workers).map(partial(self._read_block, words, longest), blocks)
        outputs = Outputs._make(torch.from_numpy(np.concatenate(column)) for column in zip(*by_block, strict=True))
        if chunk.words_left.max() >= self.rows:  # a sentence was cut, and no block has read the spans across the cut
            words_before_cut = (chunk.words_left - 1) % (self.rows - 1) + 1
            crosses_cut = np.arange(1, longest + 1) > words_before_cut[:, None]
            outputs.spans[torch.from_numpy(crosses_cut)] = _IMPOSSIBLE
        return outputs

    @torch.inference_mode()
    def _read_block(self, words: WordFeatures, longest: int, places: np.ndarray) -> list[np.ndarray]:
        is_word = places != GAP
        words = words.take(places)
        block = Block.of(words, self.vocabulary.vectors(words, self.dtype), is_word)
        outputs = self.network(block.to(self.device), longest)
        return [column.cpu().numpy()[is_word] for column in outputs]


@lru_cache(maxsize=4)
def _placed(network: ConceptNetwork, device: str, dtype: torch.dtype) -> ConceptNetwork:
    return copy.deepcopy(network).to(device, dtype)


@cache
def _streams(process: int, count: int) -> ThreadPoolExecutor:
    """Threads that each work alone never wait for each other, so they do not spin when the cores are shared.

    A forked `process` inherits a pool without its threads, and so needs its own.
    """
    return single_threaded_streams(count)
