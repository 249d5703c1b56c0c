"""An option that would do nothing is a usage error, since whoever typed it expects something that will not happen."""

from collections.abc import Collection, Iterable, Sequence

import phraselens
from phraselens.cli.process import Run
from phraselens.defaults import WEB_SOURCES
from phraselens.errors import UsageError

ALWAYS = ("--store", "--base-store", "--offline", "--encoding", "--output", "--format", "--debug")
COLUMNS = ("--input-format", "--text-column", "--id-column")
INPUT = ("--input", *COLUMNS, "--split-sentences")
SPANS = ("--min-words", "--max-words", "--exhaustive")
WEB = ("--endpoint", "--engines", "--rate", "--connections", "--timeout", "--refresh", "--max-queries")
PICTURES = ("--model", "--clip-model", "--images", "--noisy-labels", "--compile", "--gpu-decode", "--ray")


def refuse(options: Collection[str], when: str) -> None:
    """`when` completes the sentence "--option does nothing ..."."""
    if typed := next((option for option in Run.typed_options if option in options), None):
        raise UsageError(f"{typed} does nothing {when}. Leave it out.")


def refuse_all_but(options: Collection[str], when: str) -> None:
    refuse({*Run.typed_options} - {*ALWAYS, *options}, when)


def check_web_options(sources: Sequence[str] | None) -> None:
    if not any(name in WEB_SOURCES for name in sources or ()):
        refuse(WEB, "without a web --source")
    if "searxng" not in (sources or ()):
        refuse(["--engines"], "without --source searxng")


def check_scorer_options(scorers: Iterable["phraselens.Scorer"]) -> None:
    from phraselens.scoring.registry import entry_of

    read_text = [entry_of(scorer).reads_text for scorer in scorers]
    if not any(read_text):
        refuse(["--text-model"], "for a scorer that reads no text")
    if all(read_text):
        refuse(["--exhaustive"], "for a scorer that searches every span on its shortlist")


def check_clip_model(models: Iterable[str], embeds: bool) -> None:
    if not embeds and not any(name.startswith("clip:") for name in models):
        refuse(["--clip-model"], "where no image is embedded and no --model is clip:VOCABULARY")
