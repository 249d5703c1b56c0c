from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import phraselens
from phraselens.cli import options as o
from phraselens.cli import unused
from phraselens.cli.reporting import incomplete
from phraselens.defaults import WEB_SOURCES


def pack(
    *,
    file: Annotated[Path, Argument(help="The pack to write.")],
    source: o.OptionalSources = None,
    given: o.Input,
    scorers: o.ScorerNames = None,
    images: o.Images = None,
    spans: o.Spans,
    everything: Annotated[bool, Option("--all", help="Every stored search, of whatever text.")] = False,
    models: o.ModelNames = None,
    clip_models: Annotated[list[str] | None, Option("--clip-model", metavar="NAME", help="Repeatable.")] = None,
    text_models: Annotated[list[str] | None, Option("--text-model", metavar="NAME", help="Repeatable.")] = None,
    no_models: Annotated[bool, Option("--no-models", help="Leave the weights out.")] = False,
    endpoint: Annotated[str | None, Option(metavar="URL", help="Only this endpoint's searches.")] = None,
    offline: o.Offline = False,
    storage: o.Storage,
) -> None:
    """Write a source, its labels and the models to one file.

    A web source needs -i, with the options of fetch, or --all.
    Unless models are named, it holds the default ones that a run on this store may need.
    """
    has_web_source = any(name in WEB_SOURCES for name in source or ())
    if not given.files and (everything or not has_web_source):  # otherwise the job asks for -i
        unused.refuse(["--scorer", "--images", *unused.SPANS, *unused.INPUT], "without -i")
    chosen = list(o.Scoring(images).scorers(scorers).values())
    unused.check_scorer_options(chosen)
    report = phraselens.pack(
        file,
        source,
        sentences=given.sentences() if given.files else None,
        scorers=chosen,
        rules=spans.rules(),
        everything=everything,
        models=models,
        clip_models=clip_models,
        text_models=text_models,
        no_models=no_models,
        endpoint=endpoint,
        store=storage.opened,
        offline=offline,
    )
    _list(report)
    if report.unfetched:
        incomplete(
            f"{report.unfetched:,} phrases of that text were never fetched. Run `phraselens fetch`, then pack again."
        )


def unpack(
    *, file: Annotated[Path, Argument(help="The pack to read.")], offline: o.Offline = False, storage: o.Storage
) -> None:
    """Verify a pack and merge it into the store."""
    _list(phraselens.unpack(file, store=storage.opened))


def _list(report: Any) -> None:
    out = o.Output()
    out.write([asdict(report)], out.choose("jsonl", "table"))
