"""Collecting the evidence that a scorer needs for a chunk of sentences."""

from __future__ import annotations

import logging
import queue
from collections.abc import Iterable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from phraselens.errors import UsageError
from phraselens.pipeline.inference import Inference
from phraselens.pipeline.searching import Searcher
from phraselens.pipeline.spans import Chunk, SpanRules, find_spans
from phraselens.records import Sentence
from phraselens.scoring.evidence import Evidence, Needs
from phraselens.sources.base import CountingSource, Hits, Source, is_remote
from phraselens.store.folder import is_sha256
from phraselens_models import Failure, Label, Undecodable

log = logging.getLogger("phraselens")


@dataclass
class Gathered:
    """`spans` are those with an image, in the order of `evidence`, which is None when there are none."""

    chunk: Chunk
    spans: list[tuple[int, int, int, str]]
    hits: dict[str, Hits]
    labels: dict[str, Any]
    failures: dict[int, str]
    evidence: Evidence | None


class Gatherer:
    """Lives for one run over a stream of sentences."""

    def __init__(
        self,
        source: Source,
        rules: SpanRules,
        needs: Needs,
        labels: Inference[Label | None] | None,
        embeddings: Inference[np.ndarray] | None,
        noisy: frozenset[str],
    ) -> None:
        self.source, self.rules, self.needs, self.noisy = source, rules, needs, noisy
        self.labels, self.embeddings = labels, embeddings
        self.search = Searcher(source, needs.images)
        self.counting = source if needs.counts and isinstance(source, CountingSource) else None
        self._reported: set[str] = set()
        getattr(source, "forget", lambda: None)()

    def gather(self, sentences: Sequence[Sentence]) -> Gathered:
        chunk = self._find_while_labelling(sentences) if is_remote(self.source) else self._find(sentences)
        labels, vectors = self._settle(chunk.answers)
        hits = {phrase: found for phrase, found in chunk.answers.items() if type(found) is Hits and found.images}
        spans = [span for span in chunk.spans if span[3] in hits]
        gathered = Gathered(chunk, spans, hits, labels, chunk.failures(), None)
        if spans:
            gathered.evidence = self._evidence(gathered, vectors)
        return gathered

    def _find(self, sentences: Sequence[Sentence]) -> Chunk:
        return find_spans(sentences, self.search, self.rules, is_remote(self.source), self.needs.words)

    def _find_while_labelling(self, sentences: Sequence[Sentence]) -> Chunk:
        """Search in another thread, and put images through the models as they arrive."""
        arrivals: queue.SimpleQueue[Hits | Failure | None] = queue.SimpleQueue()

        def cancel(_: object) -> None:
            raise CancelledError

        self.search.on_answer = arrivals.put
        pool = ThreadPoolExecutor(1, thread_name_prefix="spans")
        finding = pool.submit(self._find, sentences)
        finding.add_done_callback(lambda _: arrivals.put(None))
        try:
            while (first := arrivals.get()) is not None:
                batch = [first, *(arrivals.get() for _ in range(arrivals.qsize()))]
                self._infer(answer for answer in batch if answer)
                if batch[-1] is None:
                    break
            return finding.result()
        finally:
            self.search.on_answer = cancel
            pool.shutdown(wait=False)

    def _infer(self, answers: Iterable[Hits | Failure]) -> list[dict[str, Any]]:
        """The labels and the embeddings of these answers' images."""
        images = list({image: None for answer in answers if type(answer) is Hits for image in answer.images})
        if hasattr(self.source, "place"):
            images.sort(key=self.source.place)
        elif not all(map(is_sha256, images)):
            raise UsageError("A Source must name each image by the SHA-256 of its bytes, in lower-case hex.")
        return [model.get(images, self.source.read) if model else {} for model in (self.labels, self.embeddings)]

    def _settle(self, answers: dict[str, Hits | Failure]) -> list[dict[str, Any]]:
        """Run the models, replacing each image that does not decode with the next hit."""
        outcomes: list[dict[str, Any]] = [{}, {}]
        bad: dict[str, Undecodable | Failure] = {}
        depths, unsettled = dict.fromkeys(answers, self.needs.images), dict(answers)
        while unsettled:
            for known, new in zip(outcomes, self._infer(unsettled.values()), strict=True):
                known |= new
                bad |= {image: result for image, result in new.items() if type(result) in (Undecodable, Failure)}
            touched = unsettled.items() if bad else ()
            unsettled = {}
            for phrase, answer in touched:
                if isinstance(answer, Failure) or bad.keys().isdisjoint(answer.images):
                    answers[phrase] = answer
                    continue
                good = tuple(image for image in answer.images if image not in bad)
                if failure := next((bad[i] for i in answer.images if isinstance(bad.get(i), Failure)), None):
                    answers[phrase] = Failure(failure.reason)
                elif len(good) >= self.needs.images or len(answer.images) < depths[phrase]:
                    answers[phrase] = answer._replace(images=good)
                else:
                    depths[phrase] += self.needs.images - len(good)
                    [unsettled[phrase]] = self.source.search([phrase], depths[phrase])
        self._report(bad)
        return outcomes

    def _report(self, bad: dict[str, Undecodable | Failure]) -> None:
        for image, outcome in bad.items():
            if isinstance(outcome, Undecodable) and image not in self._reported:
                self._reported.add(image)
                log.warning("Skipped %s: %s.", getattr(self.source, "place", str)(image), outcome.reason)

    def _evidence(self, gathered: Gathered, vectors: dict[str, np.ndarray]) -> Evidence:
        import torch

        def tensor(values: Sequence[Any]) -> torch.Tensor:
            return torch.from_numpy(np.array(values, np.int64))

        chunk, depth = gathered.chunk, self.needs.images
        phrases = {phrase: number for number, phrase in enumerate(gathered.hits, 1)}
        rows = [(), *(hits.images[:depth] for hits in gathered.hits.values())]
        images: dict[str, int] = {}
        numbered = [images.setdefault(image, len(images) + 1) for row in rows for image in row]
        matrix = torch.zeros(len(rows), depth, dtype=torch.long)
        matrix[torch.arange(depth) < tensor([*map(len, rows)])[:, None]] = tensor(numbered)
        names = [None, *(label.name if (label := gathered.labels.get(image)) else None for image in images)]
        codes = {name: number for number, name in enumerate(dict.fromkeys(names))}
        sentence, first, length, span_phrases = zip(*gathered.spans, strict=True)
        offsets = tensor([0, *(len(words.words) for words in chunk.words)]).cumsum(dim=0)
        evidence = Evidence(
            sentences=chunk.words,
            sentence=tensor(sentence),
            first=tensor(first) + offsets[tensor(sentence)],
            length=tensor(length),
            phrase=tensor([phrases[phrase] for phrase in span_phrases]),
            phrases=phrases,
            images=matrix,
            matches=tensor([0, *(hits.matches for hits in gathered.hits.values())]),
            labels=tensor([codes[name] for name in names]),
            noisy=tensor([name in self.noisy for name in names]).bool(),
            statistics=self.counting.statistics if self.counting else None,
        )
        if self.needs.words:
            evidence.word_phrase = tensor([phrases.get(word, 0) for words in chunk.words for word in words.words])
        if self.embeddings:
            found = [vectors[image] for image in images]
            evidence.embeddings = torch.from_numpy(np.stack([np.zeros_like(found[0]), *found])).float()
            evidence.embeddings = torch.nn.functional.normalize(evidence.embeddings, dim=1)
            evidence.embedding_space = getattr(self.embeddings.model, "weights_sha256", None)
            if self.counting:
                centre, failure = self._centre
                evidence.centre = torch.from_numpy(centre) if centre.size else evidence.embeddings[0]
                gathered.failures = (dict.fromkeys(sentence, failure.reason) if failure else {}) | gathered.failures
        return evidence

    @cached_property
    def _centre(self) -> tuple[np.ndarray, Failure | None]:
        """The mean embedding of the collection's sample, and the first failure in reading that."""
        assert self.counting and self.embeddings
        sample = self.counting.sample()
        found = self.embeddings.get([image for image in sample if isinstance(image, str)], self.source.read)
        outcomes = [found[image] if isinstance(image, str) else image for image in sample]
        vectors = [outcome for outcome in outcomes if isinstance(outcome, np.ndarray)]
        failure = next((outcome for outcome in outcomes if isinstance(outcome, Failure)), None)
        return np.array(vectors, np.float32).mean(axis=0) if vectors else np.zeros(0), failure
