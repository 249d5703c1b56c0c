from typing import Annotated

from typer import Argument

import phraselens
from phraselens.cli import options as o
from phraselens.output.terminal import say


def remove(
    *,
    name: Annotated[str, Argument(help="A name given to index, or a web source.")],
    offline: o.Offline = False,
    storage: o.Storage,
) -> None:
    """Drop a source from the store. Your own files are never touched."""
    phraselens.remove(name, store=storage.opened)
    say(f"Removed {name} from {storage.opened.path}.")
