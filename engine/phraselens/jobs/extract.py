"""Extraction as a job that can be saved, or split into shards."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace

from phraselens.errors import UsageError
from phraselens.inputs.sentences import SentencesInFiles
from phraselens.jobs.job import Job, LinesJob
from phraselens.jobs.shards import Shard
from phraselens.output.destination import Destination
from phraselens.output.formats import write_results
from phraselens.pipeline.choose import Choice, Kinds, Top
from phraselens.pipeline.finder import Finder
from phraselens.pipeline.spans import numbered
from phraselens.records import Result, Sentence, StrPath

_WITHOUT_RUNNERS_UP = ("table", "csv", "conll")


def extract(
    sentences: Iterable[Sentence | str],
    extractor: Finder,
    *,
    top: Top = "auto",
    min_score: float | None = None,
    kinds: Kinds = None,
    explain: bool = False,
    runners_up: int | None = None,
    shard: str | None = None,
    inputs: Sequence[StrPath] = (),
) -> Job[Result]:
    """Run an `Extractor` or a `TermTagger`, whose `stream` explains the options. `shard` is I/N.

    `inputs` are files that `save` must not replace, besides those of `read_sentences` and of the extractor.
    """
    choice = extractor.choice(top, min_score, explain, runners_up, kinds)
    protected = [*inputs, *extractor.files()]
    if isinstance(sentences, SentencesInFiles):
        protected += sentences.files
    part = Shard(shard, [asdict(choice), extractor.identity()]) if shard else None
    if part:
        sentences = part.select(numbered(sentences))
    return _ExtractionJob(
        sentences, extractor, choice, bool(runners_up), inferences=extractor.inferences, inputs=protected, shard=part
    )


@dataclass
class _ExtractionJob(LinesJob[Result]):
    formats = ("jsonl", "table", "csv", "parquet", "conll", "json")

    sentences: Iterable[Sentence | str]
    finder: Finder
    choice: Choice
    asked_for_runners_up: bool

    def _start(self, form: str | None) -> Iterator[Result]:
        choice = self.choice
        if form in _WITHOUT_RUNNERS_UP:
            if self.asked_for_runners_up:
                raise UsageError(f"The format {form} has no place for --runners-up. Set --format to jsonl.")
            choice = replace(choice, runners_up=0)
        if form == "conll" and choice.explain:
            raise UsageError("The format conll has no place for --explain. Set --format to jsonl, csv or table.")
        return self.finder.pipeline().stream(self.sentences, choice)

    def _write(self, items: Iterator[Result], form: str, destination: Destination) -> None:
        write_results(items, form, destination, self.finder.columns)
