from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import phraselens
from phraselens.cli import options as o
from phraselens.defaults import CLIP_MODEL, MODEL


def pack(
    *,
    file: Annotated[Path, Argument(help="The pack to write.")],
    source: o.SourceName,
    models: o.ModelNames = None,
    clip_models: Annotated[list[str] | None, Option("--clip-model", metavar="NAME", help="Repeatable.")] = None,
    no_models: Annotated[bool, Option("--no-models", help="Leave the weights out.")] = False,
    endpoint: Annotated[str | None, Option(metavar="URL", help="Only this endpoint's searches.")] = None,
    offline: o.Offline = False,
    storage: o.Storage,
) -> None:
    """Write a source, its labels and the models to one file.

    It holds the default labeler and CLIP model, unless models are named.
    """
    if not (models or clip_models):
        models, clip_models = [MODEL], [CLIP_MODEL]
    chosen = {"models": [] if no_models else models or [], "clip_models": [] if no_models else clip_models or []}
    _list(phraselens.pack(file, source, endpoint=endpoint, store=storage.opened, offline=offline, **chosen))


def unpack(
    *, file: Annotated[Path, Argument(help="The pack to read.")], offline: o.Offline = False, storage: o.Storage
) -> None:
    """Verify a pack and merge it into the store."""
    _list(phraselens.unpack(file, store=storage.opened))


def _list(report: Any) -> None:
    out = o.Output()
    out.write([asdict(report)], out.choose("jsonl", "table"))
