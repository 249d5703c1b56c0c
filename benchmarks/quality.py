"""How often the top span is exactly a gold span.

The design was chosen on folds 0 and 1, so every figure is on folds 2 to 4. $BENCHMARK_FITS keeps the fits between runs.
"""

import os
import random
import re
import time
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

import phraselens
from fused_data import COLLECTIONS, ENGLISH, OTHERS
from fused_study import Study
from harness import table
from phraselens import Concept, Extractor, FusedScorer, Gold, Result, Sentence
from phraselens.defaults import MULTILINGUAL_MODEL
from phraselens.evaluation.judging import judge
from phraselens.scoring.weights import Weights
from stock import spacy_pipeline, spacy_spans

TEST_FOLDS = tuple(map(int, os.environ.get("BENCHMARK_FOLDS", "234")))
# Not those that the recipe of `fit` was chosen on.
MADE_UP = {
    "a size word and the next": r"\b(?:big|small|large|little|tall|huge|tiny) [a-z]+",
    "a possessive pronoun and the next": r"\b(?:my|his|her|their|our|your) [a-z]+",
    '"to" and the next two': r"\bto [a-z]+ [a-z]+",
}


class Bench:
    def __init__(self, data, scratch):
        self.study = Study(data, Path(os.environ.get("BENCHMARK_FITS", scratch)))
        self.pictures = cache(self.study.picture_stages)

    def gold(self, name):
        return [item for fold in TEST_FOLDS for item in self.study.held_out(fold, name)]

    def fused(self, name, *, left_out=False, sources=(), phrases=True, **options):
        """Each sentence is answered by weights fitted without its fold, or without its whole set."""
        results = []
        for fold in TEST_FOLDS:
            part = name if left_out else fold
            if name in OTHERS:  # its language decides, and the English stages never saw any of it
                text = [self.study.text_stages(None), self.study.text_stages(part, MULTILINGUAL_MODEL)]
            else:
                text = [self.study.text_stages(part), self.study.text_stages(fold, MULTILINGUAL_MODEL)]
            text = text if phrases else [replace(stages, phrases=None) for stages in text]
            scorer = FusedScorer(weights=Weights(text, self.pictures(part) if sources else {}))
            sentences = (item.sentence for item in self.study.held_out(fold, name))
            results += self.study.extractor(*sources).with_scorer(scorer).extract(sentences, **options)
        return judge(name, self.gold(name), results)

    def other(self, name, source, scorer, **options):
        extractor = Extractor(source, scorer=scorer, store=self.study.store, **options)
        return judge(name, self.gold(name), list(extractor.stream((x.sentence for x in self.gold(name)), labels=False)))

    def spacy(self, name, top=1):
        gold = self.gold(name)
        docs = spacy_pipeline().pipe(item.sentence.text for item in gold)
        answers = [[Concept("", start, end, 1.0) for start, end in spacy_spans(doc)[:top]] for doc in docs]
        return judge(name, gold, [Result(x.sentence, "ok", own) for x, own in zip(gold, answers, strict=True)])


def exact(run):
    return run.figures["exact"].value


def show(title, names, rows, mean=False):
    figures = {row: {name: measure(name) for name in names} for row, measure in rows.items()}
    columns = {name: lambda row, name=name: f"{row[name]:.3f}" for name in names}
    table(title, figures, columns | ({"Mean": lambda row: f"{np.mean([*row.values()]):.3f}"} if mean else {}))


def answered(run):
    return np.mean(
        [bool(result.concepts) for gold, result in zip(run.gold, run.results, strict=True) if not gold.spans]
    )


def text(data, scratch):
    bench = Bench(data, scratch)
    print(
        {name: sum(bool(item.spans) for item in bench.gold(name)) for name in ENGLISH + OTHERS}, "sentences with gold"
    )
    rows = {
        "spaCy": lambda name: exact(bench.spacy(name)),
        "`fused`": lambda name: exact(bench.fused(name)),
        "`fused --min-score 0`": lambda name: exact(bench.fused(name, min_score=0)),
        "`fused`, words alone": lambda name: exact(bench.fused(name, phrases=False)),
        "`fused`, that set left out": lambda name: exact(bench.fused(name, left_out=True)),
    }
    show("No source", ENGLISH, rows, mean=True)
    runs = {
        "`fused`": cache(lambda name: bench.fused(name, top=None)),
        "spaCy": cache(lambda name: bench.spacy(name, None)),
    }
    rows = {
        f"{title}, {figure}": lambda name, run=run, figure=figure: run(name).figures[figure].value
        for title, run in runs.items()
        for figure in ("precision", "recall")
    }
    show("`--top all`", ENGLISH, rows, mean=True)
    rows = {"`fused`": lambda name: answered(bench.fused(name))}
    rows |= {f"{title}, all": lambda name, run=run: answered(run(name)) for title, run in runs.items()}
    show("Sentences with no gold span that get an answer", ["reviews"], rows)
    rows = {
        "`fused`": lambda name: exact(bench.fused(name)),
        "`fused`, that language left out": lambda name: exact(bench.fused(name, left_out=True)),
    }
    show("Other languages", OTHERS, rows)


def pictures(data, scratch):
    bench = Bench(data, scratch)
    source = bench.study.source
    views = {
        "no source": (),
        "its collection": ("{}",),
        "Flickr, then recipes": COLLECTIONS,
        "recipes, then Flickr": COLLECTIONS[::-1],
        "600 images of it": ("{}-600",),
        "60 images of it": ("{}-60",),
        "its images, without counts": ("{}-uncounted",),
        "its images, by content": ("{}-content",),
        "its captions, as a corpus": ("{}-captions",),
    }

    def fused(sources, left_out=False):
        return lambda name: exact(bench.fused(name, left_out=left_out, sources=[x.format(name) for x in sources]))

    rows = {
        f"`fused`, {title}{ending}": fused(sources, left_out)
        for ending, left_out in (("", False), (", set left out", True))
        for title, sources in views.items()
    }
    rows["`paper`, by content"] = lambda name: exact(bench.other(name, source(f"{name}-content"), "paper"))
    for scorer in ("paper", "clip", "npmi"):
        rows[f"`{scorer}`"] = lambda name, scorer=scorer: exact(bench.other(name, source(name), scorer))
    rows["`paper` with `+broad`"] = lambda name: exact(
        bench.other(name, source(name), "paper", model="resnet50.a1_in1k+broad")
    )
    show("With pictures", COLLECTIONS, rows)
    rows = {
        "`fused`": fused(["flickr"]),
        "`fused`, by content": fused(["flickr-content"]),
        "`fused`, its captions as a corpus": fused(["flickr-captions"]),
        "`paper`": lambda name: exact(bench.other(name, source("flickr"), "paper")),
    }
    show("Other text, with the Flickr collection", ENGLISH[:4], rows)
    rows = {
        "No source": fused([]),
        "The corpus": fused(["{}-text"]),
        "No source, set left out": fused([], left_out=True),
        "The corpus, set left out": fused(["{}-text"], left_out=True),
    }
    show("With each set's own sentences as a corpus", ENGLISH, rows, mean=True)


def fit(data, scratch):
    texts = [
        item.sentence.text for name, gold in Bench(data, scratch).study.sets.items() if name in ENGLISH for item in gold
    ]
    rows = {}
    for title, rule in MADE_UP.items():
        spans = {text: [found.span() for found in re.finditer(rule, text)] for text in texts}
        marks = [Gold(Sentence(text), own, []) for text, own in spans.items() if own]
        random.Random(0).shuffle(marks)
        started, path = time.perf_counter(), scratch / "scorer.safetensors"
        phraselens.fit(marks[:60], path)
        seconds = time.perf_counter() - started
        before, after = phraselens.evaluate(marks[60:], Extractor(), ["fused", str(path)], baselines=False)
        rows[title] = {"Sentences": len(marks) - 60, "Before": exact(before), "After": exact(after), "Seconds": seconds}
    table("`fit` on 60 marks", rows, {name: lambda row, name=name: round(row[name], 3) for name in rows[title]})
