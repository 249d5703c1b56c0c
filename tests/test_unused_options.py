"""An option that would do nothing is a usage error."""

import json
import shlex

import pytest

import phraselens
import test_released
from helpers import lines, run
from phraselens import TermTagger, UsageError


@pytest.fixture
def folder(tmp_path, street):
    (tmp_path / "terms.txt").write_text("fire hydrant\n")
    (tmp_path / "in.txt").write_text("a fire hydrant\n")
    gold = {"text": "a fire hydrant", "gold": [[2, 14]]}
    (tmp_path / "gold.jsonl").write_text(json.dumps(gold))
    (tmp_path / "marks.jsonl").write_text(json.dumps(gold | {"wrong": []}))
    return tmp_path


@pytest.mark.parametrize(
    ("arguments", "option"),
    [
        ("extract x --terms terms.txt --model resnet50.a1_in1k", "--model"),
        ("extract x --terms terms.txt --weights 1,1,1", "--weights"),
        ("extract x --terms terms.txt --device cpu", "--device"),
        ("extract x --terms terms.txt --min-words 2", "--min-words"),
        ("extract x --terms terms.txt --runners-up 2", "--runners-up"),
        ("extract x --terms-encoding cp1252", "--terms-encoding"),
        ("extract x --source street --scorer npmi --weights junk", "--weights"),
        ("extract x --source street --scorer npmi --weights 1,1,1", "--weights"),
        ("extract x --source street --scorer npmi --images 3", "--images"),
        ("extract x --source street --scorer paper --text-model clip", "--text-model"),
        ("extract x --source street --scorer paper --clip-model a/b", "--clip-model"),
        ("extract x --source street --endpoint http://127.0.0.1:9", "--endpoint"),
        ("extract x --exhaustive", "--exhaustive"),
        ("evaluate gold.jsonl --list-gold --scorer junk", "--scorer"),
        ("evaluate gold.jsonl --errors -o page.html", "--errors"),
        ("extract x --model junk", "--model"),
        ("extract x --text-column body", "--text-column"),
        ("extract x --explain --runners-up 2", "--runners-up"),
        ("extract x --runners-up 2 --format csv", "--runners-up"),
        ("extract x --explain --format conll", "--explain"),
        ("fetch x --source bing --offline --engines a", "--engines"),
        ("evaluate marks.jsonl --top junk", "--top"),
        ("evaluate marks.jsonl --min-score 0.5", "--min-score"),
        ("evaluate gold.jsonl --sample-first 1", "--sample-first"),
        ("evaluate gold.jsonl --sample-every 2", "--sample-every"),
        ("evaluate gold.jsonl --paper-sample --sample-first 1 --sample-pick 2", "--sample-pick"),
        ("compare street --model a --model b --scorer clip", "--scorer"),
        ("label street --clip-model a/b", "--clip-model"),
        ("terms in.txt --source street", "--source"),
        ("merge --from-store store -o out.jsonl", "--output"),
        ("pack a.pack --source street --all", "--all"),
        ("pack a.pack --source street --scorer paper", "--scorer"),
        ("pack a.pack --no-models --model resnet18", "--no-models"),
    ],
)
def test_the_command_line_names_the_option(folder, arguments, option):
    [message] = run(*shlex.split(arguments), cwd=folder, status=2).stderr.splitlines()
    assert option in message


@pytest.mark.parametrize("options", [{"min_score": 2}, {"explain": True}, {"runners_up": 1}])
def test_a_term_list_refuses_the_options_of_scores_in_python_too(options):
    with pytest.raises(UsageError, match="scores nothing"):
        phraselens.extract(["a dog"], TermTagger(["dog"]), **options)


def test_among_several_scorers_an_option_needs_only_one_taker(sample_store, folder):
    scorers = ["--scorer", "paper", "--scorer", "npmi", "--weights", "1,1,1", "--images", 3]
    done = run(
        "evaluate", folder / "gold.jsonl", "--source", "sample", "--store", sample_store, *scorers, "--format", "jsonl"
    )
    assert [row["scorer"] for row in lines(done)] == ["paper", "npmi", "random"]


def test_a_pack_without_models_holds_the_searches_of_the_text_model(service, tmp_path):
    (path := tmp_path / "in.txt").write_text("the old stone wall behind the ice cream van got hot sauce on it\n")
    text = ["-i", path, "--source", "commons", "--endpoint", service.url]
    by_default = {row["query"] for row in lines(run("fetch", *text, "--list"))}
    text += ["--scorer", test_released.opened("format-3.tar.xz", tmp_path) / "multilingual.safetensors"]
    run("fetch", *text, "--rate", 0, "--text-model", "multilingual")
    assert set(service.searches) != by_default
    [packed] = lines(run("pack", tmp_path / "a.pack", *text, "--text-model", "multilingual", "--no-models"))
    assert (packed["searches"], packed["unfetched"], packed["models"]) == (len(service.searches), 0, [])
