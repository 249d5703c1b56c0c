"""How often the top span is exactly a gold span."""

from pathlib import Path

import numpy as np
import torch

import phraselens
from extraction import SOURCE, prepared
from fused_fitting import CAPTIONS, SETS, SHAPE, VARIANTS, collect, fit, open_extractor
from harness import table
from phraselens.scoring.features import last_words, word_numbers
from phraselens.text import segment

FOLDS, SHUFFLES = 5, 5
WORDNET_NOUNS = Path("/usr/share/wordnet/index.noun")
MORE_TEXT = ["matches", "first_ends", "first_starts", "first_starts_log", "last_starts", "before_first"]


def with_more_text(evidence):
    """The product's features, and the further caption statistics that a greedy search found best without images."""
    statistics, words = evidence.statistics, word_numbers(evidence)
    first, last = words[evidence.first].numpy(), words[last_words(evidence)].numpy()
    more = [
        np.log(evidence.matches[evidence.phrase].numpy()),
        np.log(statistics.end_rate[first]),
        statistics.start_rate[first],
        np.log(statistics.start_rate[first]),
        np.log(statistics.start_rate[last]),
        statistics.previous_rarity[first],
    ]
    return phraselens.FusedScorer().features(evidence) | dict(zip(MORE_TEXT, map(torch.from_numpy, more), strict=True))


def expression_groups(gold):
    """Sentences that share a gold expression, directly or through others, get the same number."""
    parent, owner = list(range(len(gold))), {}

    def root(number):
        return number if parent[number] == number else root(parent[number])

    for number, item in enumerate(gold):
        for start, end in item.spans:
            parent[root(number)] = root(owner.setdefault(item.sentence.text[start:end].casefold(), number))
    return np.array([root(number) for number in range(len(gold))])


def top_is_right(examples, names, training):
    weights = fit(examples, names, training)
    order = np.lexsort((-examples.matrix(names) @ [weights[name] for name in names], examples.sentence))
    sentences, tops = np.unique(examples.sentence[order], return_index=True)
    right = np.zeros(len(examples.gold), bool)
    right[sentences] = examples.right[order[tops]]
    return right


def held_out(examples, names):
    groups, right = expression_groups(examples.gold), np.zeros(len(examples.gold))
    for seed in range(SHUFFLES):
        folds = np.random.default_rng(seed).permutation(len(groups))[groups] % FOLDS
        for fold in range(FOLDS):
            right += top_is_right(examples, names, folds != fold) * (folds == fold) / SHUFFLES
    sets = {name: examples.collection == name for name in SETS}
    across = {
        f"{name}, fitted on the other set": top_is_right(examples, names, ~own)[own].mean()
        for name, own in sets.items()
    }
    return {name: right[own].mean() for name, own in sets.items()} | across


def main(data, scratch):
    store, rows = phraselens.Store(), {}
    gold = {name: phraselens.read_gold(data / "gold" / f"{name}.jsonl") for name in SETS}
    for name in SETS:
        extractor = open_extractor(data, name, store)
        broad = phraselens.Extractor(name, model="resnet50.a1_in1k+broad", store=store)
        for run in phraselens.evaluate(gold[name], extractor, ["paper", "clip"]):
            rows.setdefault(f"`{run.scorer}`", {})[name] = run.figures["exact"].value
        [run] = phraselens.evaluate(gold[name], broad, baselines=False)
        rows.setdefault("`paper` with `+broad`", {})[name] = run.figures["exact"].value
    examples = collect(data, store, True, with_more_text)
    rows["`fused`"] = held_out(examples, VARIANTS["with_counts"])
    rows["`fused` without its image features"] = held_out(examples, SHAPE + CAPTIONS)
    rows["Text only, with six more statistics"] = held_out(examples, SHAPE + CAPTIONS + MORE_TEXT)
    rows["`fused` without counts, as on the web"] = held_out(collect(data, store, False), VARIANTS["images_only"])
    columns = {name: lambda row, name=name: f"{row[name]:.3f}" if name in row else "" for name in rows["`fused`"]}
    table("The top span is a gold span", rows, columns)
    thresholds(data, scratch, store, gold)


def thresholds(data, scratch, store, gold):
    """Captions count as having no gold span when they hold no multi-word noun of WordNet's or of the gold set."""
    known = {line.split()[0].replace("_", " ").replace("-", " ") for line in WORDNET_NOUNS.read_text().splitlines()}
    known |= {item.sentence.text[start:end].casefold() for item in gold["flickr"] for start, end in item.spans}

    def has_expression(words):
        phrases = (
            words.phrase(first, first + size) for size in (2, 3, 4) for first in range(len(words.words) - size + 1)
        )
        return any(not known.isdisjoint([p, p.removesuffix("s"), p.removesuffix("es")]) for p in phrases)

    plain = [text for text in prepared(data, scratch)[2] if not has_expression(segment(text))]
    extractor, rows = phraselens.Extractor(SOURCE, scorer="fused", store=store), {}
    for floor in (0.1, 0.3, 0.5, 0.7, 0.9):
        answered = np.mean([bool(result.concepts) for result in extractor.stream(plain, min_score=floor, labels=False)])
        [run] = phraselens.evaluate(
            gold["flickr"], open_extractor(data, "flickr", store), ["fused"], top=None, min_score=floor, baselines=False
        )
        rows[str(floor)] = {"answered": answered} | {name: figure.value for name, figure in run.figures.items()}
    columns = {name.capitalize(): lambda row, name=name: f"{row[name]:.2f}" for name in ("precision", "recall", "f1")}
    columns[f"Of {len(plain):,} captions with no gold span, those that get one"] = lambda row: f"{row['answered']:.0%}"
    table("`--scorer fused --top all --min-score X` on flickr", rows, columns)
