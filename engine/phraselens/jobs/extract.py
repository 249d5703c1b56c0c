"""Extraction as a job that can be saved, or split into shards."""

from collections.abc import Iterable, Sequence
from dataclasses import is_dataclass

from phraselens.jobs.job import Job, Shard
from phraselens.output.formats import write_results
from phraselens.pipeline.extractor import Extractor
from phraselens.pipeline.spans import numbered
from phraselens.records import Result, Sentence, StrPath
from phraselens.sources.collection.index_files import caption_tables


def extract(
    sentences: Iterable[Sentence | str],
    extractor: Extractor,
    *,
    top: int | None = 1,
    min_score: float | None = None,
    explain: bool = False,
    shard: str | None = None,
    inputs: Sequence[StrPath] = (),
) -> Job[Result]:
    """`shard` is I/N. `inputs` are the files behind the sentences, which `save` must not replace."""
    source, scorer, inferences = extractor.source.traits, extractor.scorer, extractor.inferences
    method = [scorer if is_dataclass(scorer) else type(scorer), extractor.rules, extractor.noisy_labels]
    parts = [
        source.name,
        source.version,
        extractor.text_models.named,
        *(inference.model.name for inference in inferences),
    ]
    part = Shard(shard, [top, min_score, explain, method, parts]) if shard else None
    chosen = part.select(numbered(sentences)) if part else sentences
    results = extractor.stream(chosen, top=top, min_score=min_score, explain=explain)
    return Job(
        results,
        write_results,
        inferences,
        [*inputs, *caption_tables(*extractor.store.folders), *extractor.labels.model.files],
        shard=part,
    )
