"""How an `Extractor` and a `TermTagger` are called."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from phraselens.inference import Inference
from phraselens.pipeline.choose import Choice, Kinds, Top
from phraselens.pipeline.steps import Pipeline
from phraselens.records import Result, Results, Sentence, StrPath


class Finder(ABC):
    """Finds concepts in sentences, by running a pipeline."""

    inferences: Sequence[Inference[Any]] = ()  # the image models that it may run
    columns: Sequence[str] = ()  # the parts of a score that CSV and tables show

    def __call__(
        self,
        text: str,
        *,
        top: Top = "auto",
        min_score: float | None = None,
        kinds: Kinds = None,
        explain: bool = False,
    ) -> Result:
        """The result for one sentence. `stream` explains the options."""
        return self.extract([text], top=top, min_score=min_score, kinds=kinds, explain=explain)[0]

    def extract(
        self,
        sentences: Iterable[Sentence | str],
        *,
        top: Top = "auto",
        min_score: float | None = None,
        kinds: Kinds = None,
        explain: bool = False,
    ) -> Results:
        """All the results, as a list. `stream` explains the options."""
        return Results(self.stream(sentences, top=top, min_score=min_score, kinds=kinds, explain=explain))

    def stream(
        self,
        sentences: Iterable[Sentence | str],
        *,
        top: Top = "auto",
        min_score: float | None = None,
        kinds: Kinds = None,
        explain: bool = False,
        runners_up: int | None = None,
        labels: bool = True,
        chunk_size: int | None = None,
    ) -> Iterator[Result]:
        """Results in input order, in memory that does not grow.

        Args:
            top: The most answers a sentence. None or "all" gives every span that overlaps no better one.
                That is the default, except that `paper`, `clip` and `npmi` give one.
            min_score: Leave out spans that score less. The default is the scorer's.
            kinds: Give only the concepts of these kinds.
            explain: Add every span that was scored.
            runners_up: How many of the next best spans to keep for a report.
            labels: Whether to label pictures just to show them, where the scorer needs no labels.
            chunk_size: The most sentences to work on at once.
        """
        choice = self.choice(top, min_score, explain, runners_up, kinds)
        return self.pipeline(labels=labels).stream(sentences, choice, chunk_size)

    @abstractmethod
    def choice(
        self, top: Top, min_score: float | None, explain: bool, runners_up: int | None, kinds: Kinds = None
    ) -> Choice:
        """These options, checked, and with the defaults filled in."""

    @abstractmethod
    def pipeline(self, *, labels: bool = True) -> Pipeline:
        """The parts for one run."""

    @abstractmethod
    def identity(self) -> object:
        """Everything that affects the results, which the shards of a job must share. Files count by their content."""

    @abstractmethod
    def files(self) -> Sequence[StrPath]:
        """The user's files that it reads, which no output may replace."""
