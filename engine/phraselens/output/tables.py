"""Tables for a document: Markdown, and LaTeX with booktabs."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from phraselens.evaluation.estimates import Estimate
from phraselens.output.destination import Destination

Row = Mapping[str, Any]
_MARKDOWN_SIGN = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])")
_LATEX = {sign: f"\\{sign}" for sign in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': "''",
    "[": "{[}",  # these two would be taken for arguments of the line break before them
    "*": "{*}",
}


def cell_text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return "; ".join(map(cell_text, value))
    return "" if value is None else str(value)


def write_markdown(rows: Iterable[Row], out: Destination) -> None:
    lines, is_number = _cells(rows)
    lines = [[_MARKDOWN_SIGN.sub(r"\\\g<0>", cell) for cell in line] for line in lines]
    for cells in [lines[0], ["---:" if own else "---" for own in is_number], *lines[1:]] if lines else ():
        out.write(f"| {' | '.join(cells)} |\n")


def write_latex(rows: Iterable[Row], out: Destination) -> None:
    lines, is_number = _cells(rows)
    if not lines:
        return

    def line_of(cells: list[str]) -> str:
        escaped = (cell.translate(str.maketrans(_LATEX)) for cell in cells)
        signed = (
            x.replace("-", "$-$" if own else "-").replace("--", "-{}-")
            for x, own in zip(escaped, is_number, strict=True)
        )
        return " & ".join(signed) + r" \\"

    opening = [r"% Needs \usepackage{booktabs}", rf"\begin{{tabular}}{{{''.join('lr'[own] for own in is_number)}}}"]
    body = [r"\toprule", line_of(lines[0]), r"\midrule", *map(line_of, lines[1:]), r"\bottomrule"]
    out.write("\n".join([*opening, *body, "\\end{tabular}\n"]))


def _cells(rows: Iterable[Row]) -> tuple[list[list[str]], list[bool]]:
    """The header and the rows as text of one line, and which columns hold numbers."""
    listed = list(rows)
    names = list({name: None for row in listed for name in row})
    lines: list[list[Any]] = [names, *([row.get(name) for name in names] for row in listed)] if listed else []
    is_number = [all(isinstance(row.get(name), int | float | Estimate | None) for row in listed) for name in names]
    return [[" ".join(cell_text(cell).split()) for cell in line] for line in lines], is_number
