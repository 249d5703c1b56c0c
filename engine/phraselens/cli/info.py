from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from typer import Option

import phraselens
from phraselens.cli import options as o
from phraselens.errors import PhraselensError
from phraselens.output.terminal import say


def info(
    *,
    verify: Annotated[bool, Option("--verify", help="Check the database, the images and the collections.")] = False,
    offline: o.Offline = False,
    out: o.Output,
    storage: o.Storage,
) -> None:
    """Show devices, models, sources and the store's size.

    Formats: json, table.
    """
    from phraselens.output.formats import write_rows

    form, facts = out.choose("json", "jsonl", "table"), phraselens.info(storage.opened)
    problems = list(phraselens.verify(storage.opened)) if verify else []
    if form == "table":
        sources = facts.pop("collections") | facts.pop("web")
        with out.open() as destination:
            write_rows(_flat(facts), form, destination)
            destination.write("\n" if sources else "")
            write_rows(({"source": name, **about} for name, about in sources.items()), form, destination)
    else:
        out.write([facts | ({"problems": problems} if verify else {})], "jsonl")
    if problems:
        raise PhraselensError("\n  ".join([f"Found {len(problems):,} problems:", *problems[:20]]))
    if verify:
        say("The store is sound.")


def _flat(facts: Mapping[str, Any], prefix: str = "") -> Iterator[dict[str, Any]]:
    for name, value in facts.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{name} ")
        else:
            yield {"what": prefix + name, "value": value}
