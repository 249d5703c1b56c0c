"""Choosing the few coefficients with which pictures and corpora move a score."""

import csv
import json
import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import phraselens
from network.names import meaning_of
from network.sets import CHOOSE, COLLECTIONS, english_gold, listed_sets, marked_sentences, part_of
from phraselens import Extractor, FusedScorer, Gold, Hits, Sentence, SpanRules
from phraselens.scoring.pictures import PictureStage
from phraselens.scoring.weights import Weights, shipped_weights
from phraselens.text import segment
from phraselens.training.pictures import SourceExamples, fit_pictures, source_examples
from phraselens.training.targets import Example

_VIEWS = ("", "-uncounted", "-content", "-captions")
_SMALL_VIEWS = ("-60", "-600", "-60-uncounted", "-600-uncounted")
_OTHER_TEXT = ("en-btc", "en-wnut17", "en-uner_ewt", "en-streusle", "en-crossner_ai", "en-materials")
_COMPLETE = 0.3  # how sure it is that an unmarked span is wrong


class WithoutCounts:
    """A collection as a web service would show it: hits, but no counts."""

    def __init__(self, collection: Any) -> None:
        self._search = collection.start()
        self._open = collection.open
        self._found: dict[str, Any] = {}

    def search(self, phrases: Sequence[str], depth: int) -> Iterator[Hits]:
        for found in self._search(phrases, depth):
            self._found.update((image.sha256, image) for image in found.images)
            yield Hits([image.sha256 for image in found.images])

    def read(self, image: str) -> Any:
        return self._open(self._found[image])


class Collections:
    """The Flickr photos and the recipes, and views of them. They are indexed in the default store."""

    def __init__(self, data: Path, folder: Path) -> None:
        self.data = data
        self.folder = folder
        self.store = phraselens.Store()

    def picture_stages(self) -> dict[str, PictureStage]:
        """Each source meets text of its own kind, and other text."""
        other_text = {name: self._marked(name) for name in _OTHER_TEXT}
        examples = []
        for name in COLLECTIONS:
            own_text = english_gold(self.data, name, CHOOSE)
            for view in (*_VIEWS, "-text"):
                examples += self._examples(name + view, own_text, weight=1.0)
            for view in _SMALL_VIEWS:
                examples += self._examples(name + view, own_text, weight=0.3)
            for view in _VIEWS:
                examples += self._examples(name + view, [x for gold in other_text.values() for x in gold], weight=0.25)
        for name, gold in other_text.items():
            examples += self._examples(f"{name.replace('-', '_', 1)}-text", gold, weight=1.0)
        return fit_pictures(examples)

    def source(self, name: str) -> Any:
        """A collection, or after a dash a view of it.

        `N` is a seeded sample of N images, `uncounted` is as the web would show it, `content` hides its captions, and
        `captions` keeps only those. `text` is a corpus of a set's sentences, without their answers.
        """
        if name.endswith("-uncounted"):
            return WithoutCounts(self.source(name.removesuffix("-uncounted")))
        if name not in self.store.collections():
            base, _, view = name.partition("-")
            self._index(name, base, view)
        return phraselens.open_source(name, self.store)

    def _examples(self, source: str, gold: Sequence[Gold], weight: float) -> list[SourceExamples]:
        by_text = {
            item.sentence.text: Example(segment(item.sentence.text), dict.fromkeys(item.spans, 1.0), (), _COMPLETE)
            for item in gold
        }
        scorer = FusedScorer(weights=Weights(shipped_weights().text))
        extractor = Extractor(self.source(source), scorer=scorer, rules=SpanRules(min_words=2), store=self.store)
        found = source_examples(extractor.pipeline(), [item.sentence for item in gold], by_text)
        return [examples._replace(weight=weight) for examples in found]

    def _marked(self, name: str) -> list[Gold]:
        """The sentences that the network has not seen, with their names and nouns of several words."""
        [info] = [info for info in listed_sets(self.data / "marked") if info.name == name]
        gold = []
        for text, marks in marked_sentences(self.data / "marked" / f"{name}.jsonl.xz"):
            spans = [x[:2] for x in marks if meaning_of(x, info)[0] != "nothing" and " " in text[x.start : x.end]]
            if spans and part_of(text, may_be_fitted=True) == CHOOSE:
                gold.append(Gold(Sentence(text), spans))
        return gold

    def _index(self, name: str, base: str, view: str) -> None:
        if view == "content":
            phraselens.index(self.data / base, name, by_content=True, store=self.store)
            return
        if view == "text" and base.startswith("en_"):
            path = self.data / "marked" / f"{base.replace('_', '-', 1)}.jsonl.xz"
            rows = [{"text": sentence.text} for sentence in marked_sentences(path)]
        elif view == "text":
            rows = [{"text": item.sentence.text} for item in english_gold(self.data, base)]
        else:
            with (self.data / base / "metadata.csv").open(encoding="utf-8") as file:
                rows = list(csv.DictReader(file))
        if view.isdigit():
            kept = set(random.Random(0).sample(sorted({row["file_name"] for row in rows}), int(view)))
            rows = [row for row in rows if row["file_name"] in kept]
        table = self.folder / f"{name}.jsonl"
        table.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
        if view in ("text", "captions"):
            phraselens.index(table, name, corpus=True, store=self.store)
        else:
            phraselens.index(self.data / base, name, captions=table, store=self.store)
