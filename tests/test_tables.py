"""Tables for a paper, and errors that stand alone."""

import csv
import io
import json

import pytest

import phraselens
from helpers import ColourLabeler, run
from phraselens import Label, UsageError
from phraselens.cli import JOBS
from phraselens.evaluation.estimates import ratio
from phraselens.output.destination import Destination
from phraselens.output.formats import write_tables


def written(rows, form):
    write_tables({"": rows}, form, Destination(file := io.BytesIO()))
    return file.getvalue().decode()


def test_a_paired_difference_settles_what_overlapping_intervals_do_not():
    worse = [1] * 100 + [0] * 100
    rows = [{"scorer": "a", "exact": ratio([1] * 112 + [0] * 88)}, {"scorer": "b", "exact": ratio(worse)}]
    [row] = phraselens.differences(rows)
    assert rows[0]["exact"].low < rows[1]["exact"].high
    assert (row["scorer"], row["minus"], row["exact"].value) == ("a", "b", 0.06) and 0.02 < row["exact"].low < 0.04


def test_names_are_escaped():
    rows = [{"model": "[a_1|b] 5% & *c*\n\\$", "top_1": ratio([1, 1]) - ratio([1, 1]), "images": -3}]
    assert written(rows, "md").splitlines() == [
        "| model | top_1 | images |",
        "| --- | ---: | ---: |",
        r"| \[a_1\|b\] 5% \& \*c\* \\\$ | 0.000 (0.000 to 0.000) | -3 |",
    ]
    assert written(rows, "tex").splitlines()[1:] == [
        r"\begin{tabular}{lrr}",
        r"\toprule",
        r"model & top\_1 & images \\",
        r"\midrule",
        r"{[}a\_1\textbar{}b] 5\% \& {*}c{*} \textbackslash{}\$ & 0.000 (0.000 to 0.000) & $-$3 \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


def test_the_suffix_chooses_the_table(tmp_path):
    (gold := tmp_path / "gold.jsonl").write_text('{"text": "I ate a Big Mac", "gold": [[8, 15]]}')
    for suffix in ("json", "csv", "tex"):
        run("evaluate", gold, "-o", tmp_path / f"out.{suffix}")
    [row, _], [cells, _] = (
        json.loads((tmp_path / "out.json").read_text()),
        csv.DictReader((tmp_path / "out.csv").open()),
    )
    assert list(row) == [name for name in cells if not name.endswith(("_low", "_high"))]
    assert float(cells["exact_low"]) == row["exact"]["low"] and r"\toprule" in (tmp_path / "out.tex").read_text()
    assert (
        run("evaluate", gold, "--differences", "--format", "md").stdout.splitlines()[2].startswith("| fused | random |")
    )


def test_the_commonest_confusions(street, store):
    class Lazy:
        def label(self, pictures):
            return (Label("blue") for _ in pictures)

    comparison = phraselens.compare_labelers([street], {"colours": ColourLabeler(), "lazy": Lazy()}, store=store)
    first, *others = comparison.confusions()
    assert first == {"model": "lazy", "reference": "red", "label": "blue", "images": 5} and len(others) == 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: phraselens.SpanRules(min_words=0), "^`min_words` must be at least 1, and `max_words`"),
        (lambda: phraselens.Extractor(scorer="papr"), "Did you mean paper"),
        (lambda: phraselens.Extractor(scorer="paper"), "needs a `source`.*`phraselens index PATH --name NAME`"),
        (lambda: phraselens.read_sentences(__file__[:-1]), "Did you mean test_tables.py"),
        (lambda: phraselens.pack("a.pack", "bing"), "either `sentences`, .* or `everything=True`"),
    ],
)
def test_in_python_an_error_names_the_argument(call, message):
    with pytest.raises(UsageError, match=message):
        call()


def test_on_the_command_line_it_names_the_option():
    assert "--min-words must" in run("extract", "a b", "--min-words", "0", status=2).stderr


def test_help_groups_the_commands_and_gives_each_an_example():
    overview = run("--help").stdout
    assert all(f"{job}:" in overview for job in JOBS)
    assert all(f"phraselens {command.__name__} " in overview for commands in JOBS.values() for command in commands)
    assert "Example: phraselens remove photos" in run("remove", "--help").stdout
