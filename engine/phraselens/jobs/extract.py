"""Extraction as a job that can be saved, or split into shards."""

from collections.abc import Iterable, Sequence
from dataclasses import is_dataclass
from functools import partial
from typing import Any, Literal

from phraselens.defaults import RUNNERS_UP
from phraselens.jobs.job import Job, Shard
from phraselens.output.formats import write_results
from phraselens.pipeline.extractor import Extractor
from phraselens.pipeline.spans import numbered
from phraselens.pipeline.tagger import TermTagger
from phraselens.records import Result, Sentence, StrPath
from phraselens.sources.collection.index_files import caption_tables


def extract(
    sentences: Iterable[Sentence | str],
    extractor: Extractor | TermTagger,
    *,
    top: int | Literal["auto"] | None = "auto",
    min_score: float | None = None,
    explain: bool = False,
    runners_up: int = RUNNERS_UP,
    shard: str | None = None,
    inputs: Sequence[StrPath] = (),
) -> Job[Result]:
    """`top` is by default one span, or all the terms of a `TermTagger`. `shard` is I/N.

    `inputs` are the files behind the sentences, which `save` must not replace.
    """
    if isinstance(extractor, TermTagger):
        most = None if top == "auto" else top
        part = Shard(shard, [most, extractor.digest]) if shard else None
        tagged = extractor.stream(part.select(numbered(sentences)) if part else sentences, top=most)
        return Job(tagged, partial(write_results, with_terms=True), (), [*inputs, *extractor.files], shard=part)
    choice: dict[str, Any] = {"min_score": min_score, "explain": explain, "runners_up": runners_up}
    choice["top"] = 1 if top == "auto" else top
    part = Shard(shard, [choice, _method_of(extractor)]) if shard else None
    results = extractor.stream(part.select(numbered(sentences)) if part else sentences, **choice)
    protected = [*inputs, *caption_tables(*extractor.store.folders), *extractor.labels.model.files]
    return Job(results, write_results, extractor.inferences, protected, shard=part)


def _method_of(extractor: Extractor) -> list[object]:
    """What all the shards of a job must share."""
    source, scorer = extractor.source.traits, extractor.scorer
    models = [extractor.text_models.named, *(inference.model.name for inference in extractor.inferences)]
    settings = [scorer if is_dataclass(scorer) else type(scorer), extractor.rules, extractor.noisy_labels]
    return [source.name, source.version, models, settings]
