"""A collection's phrases, arranged so that a look-up costs the same however many captions there are.

It is a suffix array that is sorted only as far as it needs to be. `positions` lists where each word stands, and a
phrase's occurrences are one stretch of it. A phrase with more than `FREQUENT` of them is a node: its count and its
best images are kept, and its stretch is sorted by the word that follows. Any other stretch is short enough to read,
and is in the order of rank.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

FREQUENT, DEEPEST, HEAD = 256, 16, 32
_BLOCK = 1 << 18  # positions at a time, which keeps them in cache


class PhraseTree(NamedTuple):
    """Node 0 is the empty phrase. A node's key is its parent's number above its last word."""

    positions: np.ndarray
    lengths: np.ndarray  # [captions] in words
    end_bits: np.ndarray  # [tokens / 64] which tokens end a caption
    ends_before: np.ndarray  # [tokens / 64]
    keys: np.ndarray  # [nodes] in order
    starts: np.ndarray  # [nodes] in `positions`
    sizes: np.ndarray  # [nodes]
    counts: np.ndarray  # [nodes] of captions
    heads: np.ndarray  # [nodes, HEAD] the images of its first occurrences

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls._make(np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r")) for name in cls._fields)

    def save(self, folder: Path) -> None:
        for name, array in self._asdict().items():
            np.save(folder / f"{name}.npy", array)

    def captions_at(self, positions: np.ndarray) -> np.ndarray:
        words = (positions >> 6).astype(np.intp)
        earlier = self.end_bits[words] & ((np.uint64(1) << (positions & 63).astype(np.uint8)) - np.uint64(1))
        return self.ends_before[words] + np.bitwise_count(earlier)


def build_tree(tokens: np.ndarray, owners: np.ndarray, stop: int | None) -> PhraseTree:
    """`stop` is the token between the sentences of a caption, which adds nothing to its length."""
    tree, ends = _with_captions(tokens, stop)
    counts = _sort_by_first_word(tree, tokens, ends)
    del ends
    words = np.flatnonzero(counts > FREQUENT)
    level = (words, (counts.cumsum() - counts)[words], counts[words])
    nodes = [(np.zeros(1, int), np.zeros(1, int), counts.sum(keepdims=True), np.zeros(1, int), tree.heads)]
    numbered = 1
    for depth in range(1, DEEPEST + 1):
        children = []
        for block in blocks_of(level[2]):
            keys, starts, sizes = (column[block] for column in level)
            places = slice(starts[0], starts[0] + sizes[0]) if len(keys) == 1 else stretches(starts, sizes)
            nodes.append((keys, starts, sizes, *_describe(tree, tree.positions[places], sizes, owners)))
            if depth < DEEPEST:
                children.append(_refine(tree.positions, places, starts, sizes, tokens[depth:], numbered))
            numbered += len(keys)
        if not children:
            break
        level = tuple(map(np.concatenate, zip(*children, strict=True)))  # type: ignore[assignment]
    return PhraseTree(*tree[:4], *map(np.concatenate, zip(*nodes, strict=True)))


def stretches(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The ranges that begin at `starts`, one after another."""
    return np.repeat(starts - (sizes.cumsum() - sizes), sizes) + np.arange(sizes.sum())


def blocks_of(sizes: np.ndarray) -> Iterator[slice]:
    """Runs of items whose sizes add up to a block. A larger item stands alone."""
    totals, first = sizes.cumsum(), 0
    while first < len(sizes):
        stop = max(first + 1, int(totals.searchsorted(totals[first] - sizes[first] + _BLOCK, "right")))
        yield slice(first, stop)
        first = stop


def _with_captions(tokens: np.ndarray, stop: int | None) -> tuple[PhraseTree, np.ndarray]:
    """A tree without nodes, and the position of each caption's end."""
    is_end = np.zeros(-(-len(tokens) // 64) * 64, bool)
    np.equal(tokens, 0, out=is_end[: len(tokens)])
    ends, bits = np.flatnonzero(is_end), np.packbits(is_end, bitorder="little").view("<u8")
    del is_end
    lengths = np.diff(ends, prepend=-1).astype("<u4") - 1
    if stop:
        np.subtract.at(lengths, ends.searchsorted(np.flatnonzero(tokens == stop)), 1)
    in_word = np.bitwise_count(bits)
    positions = np.empty(len(tokens) - len(ends), "<u4" if len(tokens) < 1 << 32 else "<i8")
    none = np.zeros(0, int)
    ends_before = in_word.cumsum(dtype="<u4") - in_word
    return PhraseTree(positions, lengths, bits, ends_before, none, none, none, none, np.zeros((1, HEAD), "<u4")), ends


def _sort_by_first_word(tree: PhraseTree, tokens: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """A counting sort, a block at a time, of the captions in the order of rank. Gives each word's count."""
    counts = np.zeros(int(tokens.max(initial=0)) + 1, int)
    np.add.at(counts, tokens, 1)
    counts[0] = 0
    cursors, ranked = counts.cumsum() - counts, _sorted_with_order(tree.lengths.astype(int))[1]
    sizes = (np.diff(ends, prepend=-1) - 1)[ranked]
    for block in blocks_of(sizes):
        positions = stretches(ends[ranked[block]] - sizes[block], sizes[block])
        words, order = _sorted_with_order(tokens[positions].astype(int))
        firsts, runs = _runs(words)
        tree.positions[stretches(cursors[words[firsts]], runs)] = positions[order]
        cursors[words[firsts]] += runs
    return counts


def _describe(
    tree: PhraseTree, positions: np.ndarray, sizes: np.ndarray, owners: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The counts and heads of nodes whose stretches are still in the order of rank."""
    pieces = range(0, len(positions), _BLOCK)
    captions = np.concatenate([tree.captions_at(positions[first : first + _BLOCK]) for first in pieces])
    firsts = sizes.cumsum() - sizes
    repeats = np.flatnonzero(captions[1:] == captions[:-1]) + 1
    node = firsts.searchsorted(repeats, "right") - 1
    counts = sizes - np.bincount(node[firsts[node] != repeats], minlength=len(sizes))
    return counts, owners[captions[firsts[:, None] + np.arange(HEAD)]]


def _refine(
    positions: np.ndarray,
    places: np.ndarray | slice,
    starts: np.ndarray,
    sizes: np.ndarray,
    following: np.ndarray,
    first_node: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sort these nodes' stretches by their next word. Gives the keys, starts and sizes of their frequent children."""
    own = positions[places]
    keys = following[own].astype(int)
    if len(sizes) > 1:
        keys |= np.repeat(np.arange(len(sizes)) << 32, sizes)
    keys, order = _sorted_with_order(keys)
    positions[places] = own[order]
    firsts, runs = _runs(keys)
    kept = (runs > FREQUENT) & (keys[firsts] & 0xFFFFFFFF != 0)
    keys, firsts = keys[firsts[kept]], firsts[kept]
    shifts = starts - (sizes.cumsum() - sizes)
    return keys + (first_node << 32), firsts + shifts[keys >> 32], runs[kept]


def _sorted_with_order(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A stable sort, in place. With each place packed under its key, it is several times as fast as `argsort`."""
    bits, order = len(keys).bit_length(), np.arange(len(keys))
    keys <<= bits
    keys |= order
    keys.sort()
    np.bitwise_and(keys, (1 << bits) - 1, out=order)
    keys >>= bits
    return keys, order


def _runs(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each run of equal values begins, and its length."""
    firsts = np.flatnonzero(np.concatenate([[True], values[1:] != values[:-1]])[: len(values)])
    return firsts, np.diff(firsts, append=len(values))
