"""How often the best span of several words is exactly a gold span, and how well `fit` learns."""

import random
import re
import time
from statistics import mean

import phraselens
from harness import table
from network.sets import COLLECTIONS, ENGLISH, english_gold
from network.sources import Collections
from phraselens import Concept, Extractor, Gold, Result, Sentence, SpanRules
from phraselens.evaluation.judging import judge
from stock import spacy_pipeline, spacy_spans
from things import PART

# Not those that the recipe of `fit` was chosen on.
MADE_UP = {
    "a size word and the next": r"\b(?:big|small|large|little|tall|huge|tiny) [a-z]+",
    "a possessive pronoun and the next": r"\b(?:my|his|her|their|our|your) [a-z]+",
    '"to" and the next two': r"\bto [a-z]+ [a-z]+",
}


def exact(run):
    return run.figures["exact"].value


def best_span(data, name, source=None, **options):
    gold = english_gold(data, name, PART)
    extractor = Extractor(source, rules=SpanRules(min_words=2), **options)
    return exact(judge(name, gold, list(extractor.stream((x.sentence for x in gold), top=1, labels=False))))


def best_span_of_spacy(data, name):
    gold = english_gold(data, name, PART)
    docs = spacy_pipeline().pipe(item.sentence.text for item in gold)
    answers = [[Concept("", start, end, 1.0) for start, end in spacy_spans(doc)[:1]] for doc in docs]
    return exact(judge(name, gold, [Result(x.sentence, "ok", found) for x, found in zip(gold, answers, strict=True)]))


def show(title, names, rows):
    figures = {row: {name: measure(name) for name in names} for row, measure in rows.items()}
    columns = {name: lambda row, name=name: f"{row[name]:.3f}" for name in names}
    table(title, figures, columns | {"Mean": lambda row: f"{mean(row.values()):.3f}"})


def text(data, scratch):
    print({name: sum(bool(x.spans) for x in english_gold(data, name, PART)) for name in ENGLISH}, "sentences with gold")
    rows = {"`fused`": lambda name: best_span(data, name), "spaCy": lambda name: best_span_of_spacy(data, name)}
    show("No source", ENGLISH, rows)


def pictures(data, scratch):
    source = Collections(data, scratch).source

    def with_sources(*views, **options):
        return lambda name: best_span(data, name, [source(view.format(name)) for view in views], **options)

    rows = {
        "`fused`, no source": with_sources(),
        "`fused`, its collection": with_sources("{}"),
        "`fused`, Flickr and then recipes": with_sources(*COLLECTIONS),
        "`fused`, 600 images of it": with_sources("{}-600"),
        "`fused`, 60 images of it": with_sources("{}-60"),
        "`fused`, its images without counts": with_sources("{}-uncounted"),
        "`fused`, its images by content": with_sources("{}-content"),
        "`fused`, its captions as a corpus": with_sources("{}-captions"),
        "`npmi`": with_sources("{}", scorer="npmi"),
        "`paper`": with_sources("{}", scorer="paper"),
        "`paper`, by content": with_sources("{}-content", scorer="paper"),
        "`clip`": with_sources("{}", scorer="clip"),
    }
    show("With pictures", COLLECTIONS, rows)
    rows = {
        "No source": with_sources(),
        "The Flickr collection": with_sources("flickr"),
        "The set's own sentences, as a corpus": with_sources("{}-text"),
    }
    show("Other text", ENGLISH[:4], rows)


def fit(data, scratch):
    texts = [item.sentence.text for name in ENGLISH for item in english_gold(data, name)]
    rows = {}
    for title, rule in MADE_UP.items():
        spans = {text: [found.span() for found in re.finditer(rule, text)] for text in texts}
        marks = [Gold(Sentence(text), found, []) for text, found in spans.items() if found]
        random.Random(0).shuffle(marks)
        started, path = time.perf_counter(), scratch / "scorer.safetensors"
        phraselens.fit(marks[:60], path)
        seconds = time.perf_counter() - started
        before, after = phraselens.evaluate(marks[60:], Extractor(), ["fused", str(path)], baselines=False)
        rows[title] = {"Sentences": len(marks) - 60, "Before": exact(before), "After": exact(after), "Seconds": seconds}
    table("`fit` on 60 marks", rows, {name: lambda row, name=name: round(row[name], 3) for name in rows[title]})
