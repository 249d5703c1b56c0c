"""Where each labeler stands in a plot of agreement against speed. The page's template draws it."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

FIGURES = {"any_tied": "Share among its top classes", "rand_index": "Rand index"}


def plots_of(rows: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Each labeler against the first. Places run from 0 to 1, and speed is on a logarithmic scale."""
    if not (timed := [row for row in rows[1:] if row["images_a_second"]]):
        return []
    speeds = [math.log10(row["images_a_second"]) for row in timed]
    slowest, fastest = math.floor(min(speeds) - 0.05), math.ceil(max(speeds) + 0.05)
    ticks = [(f"{10.0**power:g}", (power - slowest) / (fastest - slowest)) for power in range(slowest, fastest + 1)]

    def points(figure: str) -> list[dict[str, Any]]:
        return [
            {"name": row["model"], "x": (speed - slowest) / (fastest - slowest), "rate": row["images_a_second"]}
            | {edge: max(0.0, getattr(row[figure], edge)) for edge in ("value", "low", "high")}
            for row, speed in zip(timed, speeds, strict=True)
        ]

    return [
        {"title": f"{title}, against {rows[0]['model']}", "ticks": ticks, "points": points(figure)}
        for figure, title in FIGURES.items()
    ]
