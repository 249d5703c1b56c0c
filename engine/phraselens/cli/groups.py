"""Lets a command take a dataclass of options as one parameter, so that shared options are written once."""

import dataclasses
import functools
import inspect
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperOption

from phraselens.cli.process import Run, run_command

_DEBUG = inspect.Parameter(
    "debug",
    inspect.Parameter.KEYWORD_ONLY,
    default=False,
    annotation=Annotated[bool, typer.Option("--debug", help="Show the traceback of an error.")],
)


class StrictCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Click keeps the last of an option that is given twice."""
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        Run.typed_options = tuple(option.opts[0] for option in given if isinstance(option, TyperOption))
        for option, count in Counter(given).items():
            takes_one = isinstance(option, TyperOption) and not (option.multiple or option.is_flag)
            if count > 1 and takes_one and not ctx.resilient_parsing:
                ctx.fail(f"{option.opts[0]} takes one value, and was given {count} times.")
        return super().parse_args(ctx, args)


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The command, with each dataclass parameter replaced by that class's fields."""
    parameters = [*_flattened(command), _DEBUG]

    @functools.wraps(command)
    def wrapper(debug: bool, **values: Any) -> None:
        Run.debug |= debug
        Run.stores = (values.get("store"), values.get("base_store"))
        run_command(lambda: _call(command, values))

    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper


def _flattened(target: Callable[..., Any]) -> Iterator[inspect.Parameter]:
    for parameter in inspect.signature(target).parameters.values():
        if _is_group(parameter):
            yield from _flattened(parameter.annotation)
        else:
            yield parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)


def _call(target: Callable[..., Any], values: dict[str, Any]) -> Any:
    parameters = inspect.signature(target).parameters.items()
    return target(**{name: _call(p.annotation, values) if _is_group(p) else values[name] for name, p in parameters})


def _is_group(parameter: inspect.Parameter) -> bool:
    return dataclasses.is_dataclass(parameter.annotation)
