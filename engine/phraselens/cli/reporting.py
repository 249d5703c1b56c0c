"""Watching a run: progress on the way, and the exit status at the end."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import typer

from phraselens.cli.process import INCOMPLETE
from phraselens.output.terminal import Progress, say

if TYPE_CHECKING:
    from phraselens.inference import Inference
    from phraselens.jobs.job import Job

T = TypeVar("T")


class Watch(Progress):
    """Counts the items that pass, and those among them with a problem."""

    problems = 0
    first_problem = ""

    def over(self, items: Iterable[T], problem_of: Callable[[T], Any]) -> Iterator[T]:
        for item in items:
            if problem := problem_of(item):
                self.first_problem = self.first_problem or str(problem)
                self.problems += 1
            self.advance()
            yield item

    def follow(self, *inferences: "Inference[Any]") -> None:
        for inference in inferences:
            inference.on_computed = self.note_image

    def finish(self) -> None:
        if self.problems:
            incomplete(f"{self.problems:,} of {self.done:,} {self.unit} had a problem. The first: {self.first_problem}")


def save_images(job: "Job[Any]", path: Path | None, form: str | None) -> None:
    """Run a job of `label` or `embed`."""
    with Watch("images", job.total) as watch:
        job.save(path, form, lambda images: watch.over(images, lambda x: x.error and f"{x.path}: {x.error}."))
    watch.finish()


def check_images(missing: int) -> None:
    if missing:
        incomplete(
            f"{missing:,} images were not found. Give the --store of the run, and its --source if that was renamed."
        )


def incomplete(message: str) -> None:
    say(message)
    raise typer.Exit(INCOMPLETE)
