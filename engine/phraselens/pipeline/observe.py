"""Step 4: putting the images that were found through the models."""

import logging
import queue
import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from phraselens.contracts import Failure, Found, ImageRef, ImageSource, Label, Needs, Search, Undecodable
from phraselens.inference import Inference
from phraselens.pipeline.retrieve import Answers, Ask, Retrieved, Searcher

log = logging.getLogger("phraselens")


@dataclass(frozen=True)
class Observed:
    """`answers` hold only images that the models could use."""

    answers: Answers
    labels: Mapping[ImageRef, Any]
    vectors: Mapping[ImageRef, Any]

    @cached_property
    def hits(self) -> dict[str, Found]:
        """The phrases that have an image."""
        return {phrase: found for phrase, found in self.answers.items() if type(found) is Found and found.images}


class Observer:
    """Lives for one run."""

    def __init__(
        self,
        source: ImageSource,
        search: Search,
        needs: Needs,
        labels: Inference[Label | None] | None = None,
        embeddings: Inference[np.ndarray] | None = None,
    ) -> None:
        self.source = source
        self.needs = needs
        self.searcher = Searcher(search, needs.images)
        self.labels = labels if needs.labels else None
        self.embeddings = embeddings if needs.embeddings else None
        self._reported: set[tuple[str, str]] = set()

    def observe(self, found: Answers) -> Observed:
        """Run the models, replacing each image that does not decode with the next hit."""
        answers, labels, vectors = dict(found), dict[ImageRef, Any](), dict[ImageRef, Any]()
        wanted, unsettled = self.needs.images, found
        depths: dict[str, int] = {}
        while unsettled:
            new_labels, new_vectors = self._infer(unsettled.values())
            labels |= new_labels
            vectors |= new_vectors
            bad = self._unusable(new_labels) | self._unusable(new_vectors)
            deeper: dict[str, Found | Failure] = {}
            for phrase, answer in unsettled.items() if bad else ():
                if isinstance(answer, Failure) or bad.keys().isdisjoint(answer.images):
                    continue
                good = tuple(image for image in answer.images if image not in bad)
                depth = depths.get(phrase, wanted)
                if failures := [outcome for outcome in map(bad.get, answer.images) if isinstance(outcome, Failure)]:
                    answers[phrase] = failures[0]
                elif len(good) >= wanted or len(answer.images) < depth:
                    answers[phrase] = answer._replace(images=good)
                else:
                    depths[phrase] = depth + wanted - len(good)
                    [deeper[phrase]] = self.searcher.search([phrase], depths[phrase])
            answers |= deeper
            unsettled = deeper
        return Observed(answers, labels, vectors)

    def alongside(self, retrieve: Callable[[Ask], Retrieved]) -> Retrieved:
        """Retrieve. A remote source is searched in another thread, while this one runs the models on what arrives."""
        if not self.source.traits.is_remote:
            return retrieve(self.searcher.ask)
        arrivals: queue.SimpleQueue[Found | Failure | None] = queue.SimpleQueue()
        abandoned = threading.Event()

        def hand_over(answer: Found | Failure) -> None:
            if abandoned.is_set():
                raise CancelledError
            arrivals.put(answer)

        pool = ThreadPoolExecutor(1, thread_name_prefix="spans")
        retrieving = pool.submit(retrieve, partial(self.searcher.ask, on_answer=hand_over))
        retrieving.add_done_callback(lambda _: arrivals.put(None))
        try:
            while True:
                batch = [arrivals.get(), *(arrivals.get() for _ in range(arrivals.qsize()))]
                self._infer(answer for answer in batch if answer)
                if batch[-1] is None:
                    return retrieving.result()
        finally:
            abandoned.set()
            pool.shutdown(wait=False)

    def _infer(self, answers: Iterable[Found | Failure]) -> list[dict[ImageRef, Any]]:
        """The labels and the embeddings of these answers' images."""
        images = set[ImageRef]().union(*(answer.images for answer in answers if type(answer) is Found))
        return [model.get(images, self.source.open) if model else {} for model in (self.labels, self.embeddings)]

    def _unusable(self, outcomes: Mapping[ImageRef, Any]) -> dict[ImageRef, Undecodable | Failure]:
        bad = {image: outcome for image, outcome in outcomes.items() if type(outcome) in (Undecodable, Failure)}
        for image, outcome in bad.items():
            if isinstance(outcome, Undecodable) and (image.sha256, image.origin) not in self._reported:
                self._reported.add((image.sha256, image.origin))
                log.warning("Skipped %s: %s.", image.origin or image.sha256, outcome.reason)
        return bad
