"""Looking phrases up in a collection's captions, many at a time."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import count, repeat
from pathlib import Path

import numpy as np

from phraselens.sources.collection.phrase_tree import DEEPEST, PhraseTree, blocks_of, build_tree, stretches
from phraselens.text import STOP

Ranking = tuple[Sequence[int], int, float]  # as `Found`, with the numbers of the images
NO_RANKING: Ranking = ((), 0, 0.0)
_UNKNOWN_WORD = 0xFFFFFFFF


class PhraseIndex:
    """An image ranks by its shortest matching caption, then by that caption's place."""

    def __init__(self, folder: Path, is_writable: bool = True) -> None:
        self._tokens = np.asarray(np.load(folder / "tokens.npy", mmap_mode="r"))
        self._owners = np.asarray(np.load(folder / "owners.npy", mmap_mode="r"))
        self._vocabulary = np.memmap(folder / "vocabulary.txt", mode="r")
        if (folder / "tree").is_dir():
            self._tree = PhraseTree.load(folder / "tree")
        else:  # an index of version 0.1.0 has only the captions
            self._tree = build_tree(self._tokens, self._owners, self._numbers.get(STOP))
            if is_writable:
                _keep(self._tree, folder / "tree")

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return dict(zip(self._vocabulary.tobytes().decode().split("\n")[1:], count(1)))

    def count(self, phrases: Sequence[str]) -> list[int]:
        """How many captions hold each phrase."""
        nodes, others = self._find(phrases)
        counts = self._tree.counts[nodes]
        for phrase, _ in others:
            np.add.at(counts, phrase, 1)
        return counts.tolist()

    def rank(self, phrases: Sequence[str], depth: int) -> list[Ranking]:
        rankings, tree = [NO_RANKING] * len(phrases), self._tree
        nodes, others = self._find(phrases)
        frequent = np.flatnonzero(nodes)
        heads, counts = tree.heads[nodes[frequent]].tolist(), tree.counts[nodes[frequent]].tolist()
        for place, head, matches in zip(frequent.tolist(), heads, counts, strict=True):
            images = _distinct(head, depth)
            if len(images) < depth:
                images = _distinct(self._all_of(nodes[place]), depth)
            rankings[place] = images, matches, 0.0
        for phrase, captions in others:
            images, columns = self._owners[captions].tolist(), np.unique(phrase, return_index=True, return_counts=True)
            for place, first, matches in zip(*(column.tolist() for column in columns), strict=True):
                rankings[place] = _distinct(images[first : first + matches], depth), matches, 0.0
        return rankings

    def captions(self) -> Iterator[tuple[int, list[str]]]:
        """Each caption's image number and words."""
        words, start = ["", *self._numbers], 0
        for owner, end in zip(map(int, self._owners), map(int, np.flatnonzero(self._tokens == 0)), strict=True):
            yield owner, [words[token] for token in self._tokens[start:end].tolist()]
            start = end + 1

    def _all_of(self, node: int) -> list[int]:
        """The images of all of a node's occurrences, best first."""
        tree = self._tree
        captions = np.unique(tree.captions_at(tree.positions[tree.starts[node] :][: tree.sizes[node]]))
        return self._owners[captions[tree.lengths[captions].argsort(stable=True)]].tolist()

    def _find(self, phrases: Sequence[str]) -> tuple[np.ndarray, Iterator[tuple[np.ndarray, np.ndarray]]]:
        """Each phrase's node, or 0. For those without one, blocks of (phrase, matching caption), best first."""
        tree, listed = self._tree, " ".join(phrases).split(" ")
        words = np.fromiter(map(self._numbers.get, listed, repeat(_UNKNOWN_WORD)), int, len(listed))
        lengths = np.fromiter(map(str.count, phrases, repeat(" ")), int, len(phrases)) + 1
        firsts, nodes, depths = lengths.cumsum() - lengths, np.zeros_like(lengths), np.zeros_like(lengths)
        going = np.arange(len(phrases))
        while len(going):
            keys = nodes[going] << 32 | words[firsts[going] + depths[going]]
            children = tree.keys.searchsorted(keys).clip(max=len(tree.keys) - 1)
            has_child = tree.keys[children] == keys
            going = going[has_child]
            nodes[going] = children[has_child]
            depths[going] += 1
            going = going[depths[going] < lengths[going]]
        rest = np.flatnonzero(depths < lengths)
        others = self._read(rest, nodes[rest], depths[rest], firsts[rest], lengths[rest], words)
        return nodes * (depths == lengths), others

    def _read(
        self,
        phrases: np.ndarray,
        nodes: np.ndarray,
        depths: np.ndarray,
        firsts: np.ndarray,
        lengths: np.ndarray,
        words: np.ndarray,
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For phrases that go on past their node: narrow its stretch by one word, and read the rest in the captions."""
        tree, is_sorted = self._tree, depths < DEEPEST
        starts, stops = tree.starts[nodes], tree.starts[nodes] + tree.sizes[nodes]
        following = words[firsts + depths]
        starts = self._bisect(starts, np.where(is_sorted, stops, starts), depths, following)
        stops = self._bisect(np.where(is_sorted, starts, stops), stops, depths, following + 1)
        sizes = stops - starts
        for block in blocks_of(sizes):
            phrase = np.repeat(np.arange(block.start, block.stop), sizes[block])
            positions = tree.positions[stretches(starts[block], sizes[block])]
            step, matches = (depths + is_sorted)[phrase], np.ones(len(phrase), bool)
            going = np.flatnonzero(step < lengths[phrase])
            while len(going):
                own = phrase[going]
                matches[going] = self._tokens[positions[going] + step[going]] == words[firsts[own] + step[going]]
                step[going] += 1
                going = going[matches[going] & (step[going] < lengths[own])]
            phrase, captions = phrase[matches], tree.captions_at(positions[matches])
            is_new = np.diff(phrase << 32 | captions, prepend=-1) != 0
            yield phrases[phrase[is_new]], captions[is_new]

    def _bisect(self, low: np.ndarray, high: np.ndarray, depths: np.ndarray, words: np.ndarray) -> np.ndarray:
        """In each stretch, the first place whose word at that depth is not below the one given."""
        for bit in reversed(range(int((high - low).max(initial=0)).bit_length())):
            further = np.minimum(low + (1 << bit), high)
            low = np.where(
                self._tokens.take(self._tree.positions[further - 1] + depths, mode="clip") < words, further, low
            )
        return low


def _distinct(images: list[int], depth: int) -> Sequence[int]:
    first = images[:depth]
    return first if len(set(first)) == len(first) else [*dict.fromkeys(images)][:depth]


def _keep(tree: PhraseTree, target: Path) -> None:
    with suppress(OSError):  # another run was first, or the disk is full: it can be built again
        draft = Path(tempfile.mkdtemp(dir=target.parent))
        try:
            tree.save(draft)
            shutil.copymode(target.parent, draft)
            draft.rename(target)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
