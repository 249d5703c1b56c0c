"""Asking a source for each phrase once."""

from collections.abc import Callable, Iterable

from phraselens.sources.base import Hits, Source
from phraselens_models import Failure

_REMEMBERED = 100_000


class Searcher:
    """Remembers recent answers in two generations, so that memory does not grow with the input."""

    def __init__(self, source: Source, depth: int) -> None:
        self.source, self.depth = source, depth
        self.on_answer: Callable[[Hits | Failure], object] | None = None
        self._recent: dict[str, Hits | Failure] = {}
        self._older: dict[str, Hits | Failure] = {}

    def __call__(self, phrases: Iterable[str]) -> dict[str, Hits | Failure]:
        if len(self._recent) > _REMEMBERED:
            self._older, self._recent = self._recent, {}
        recent, older = self._recent, self._older
        answers = {phrase: recent.get(phrase) or older.get(phrase) for phrase in phrases}
        if new := [phrase for phrase, answer in answers.items() if answer is None]:
            for phrase, answer in zip(new, self.source.search(new, self.depth), strict=True):
                answers[phrase] = answer
                if self.on_answer:
                    self.on_answer(answer)
        known: dict[str, Hits | Failure] = answers  # type: ignore[assignment]
        recent.update(known)
        return known
