"""Fits of the fused scorer on all the gold or with a part held out, for the shipped weights and for the benchmarks."""

import csv
import gc
import json
import random
from functools import cached_property
from itertools import product

import torch

import phraselens
from fused_data import COLLECTIONS, ENGLISH, OTHERS, all_rows, fold_of, read_sets
from phraselens.chunks import Chunk, SpanLengths
from phraselens.defaults import CLIP_MODEL
from phraselens.proposing.network.words import LENGTHS
from phraselens.scoring.weights import Weights, load_weights
from phraselens.text import segment
from phraselens.training.folds import FOLDS, expressions_of
from phraselens.training.loop import Recipe
from phraselens.training.pictures import fit_pictures, source_examples
from phraselens.training.targets import Example
from phraselens.training.text import PhraseExamples, WordExamples
from phraselens.workspace import Workspace

WORDS, PHRASES = Recipe(epochs=14, rate=4e-3, batch=64), Recipe(epochs=7, rate=2e-3, batch=128)
BRIEF = Recipe(epochs=8, rate=4e-3, batch=64)
MULTILINGUAL_SHARE = 5  # it reads one English example in so many, since each costs a pass of the network
SMALL = (60, 600)


class WithoutCounts:
    """A collection as a web service would show it: hits, but no counts."""

    def __init__(self, collection):
        self._search, self._open, self._found = collection.start(), collection.open, {}

    def search(self, phrases, depth):
        for found in self._search(phrases, depth):
            self._found.update((image.sha256, image) for image in found.images)
            yield phraselens.Hits([image.sha256 for image in found.images])

    def read(self, image):
        return self._open(self._found[image])


class Study:
    """A part is a fold's number, a set's name, or None for nothing held out. Fits are kept in `folder`."""

    def __init__(self, data, folder):
        self.data, self.folder, self.sets = data, folder, read_sets(data)
        self.store = phraselens.Store()
        folder.mkdir(exist_ok=True)
        self._corpora, self._recordings, self._extractors = {}, {}, {}
        self._text_models = Workspace(self.store).text_models("auto")

    def held_out(self, part, name):
        return [gold for gold in self.sets[name] if part in (name, fold_of(gold))]

    def text_stages(self, part, encoder=CLIP_MODEL):
        path = self.folder / f"{'english' if encoder == CLIP_MODEL else 'multilingual'}-{part}.safetensors"
        if not path.exists():
            Weights([self._fit(part, encoder)]).save(path)
        return load_weights(path).text[0]

    def recordings(self, part, fold, name, source):
        """What the last stage sees of one fold of a set, with the text stages that were fitted without `part`."""
        key = part, fold, name, source
        if key not in self._recordings:
            gold = self.held_out(fold, name)
            examples = {
                item.sentence.text: Example(segment(item.sentence.text), dict.fromkeys(item.spans, 1.0), (), 0.3)
                for item in gold
            }
            scorer = phraselens.FusedScorer(weights=Weights([self.text_stages(part)]))
            pipeline = self.extractor(source).with_scorer(scorer).pipeline()
            self._recordings[key] = source_examples(pipeline, (item.sentence for item in gold), examples)
        return self._recordings[key]

    def picture_stages(self, without=None):
        """Each source meets its own text, new to the text stages in kind or only in wording, and other text."""
        names, sightings = [name for name in ENGLISH if name != without], []
        for name, fold in product(names, (fold for fold in range(FOLDS) if fold != without)):
            own, others = {f"{name}-text": 1.0}, {}
            for collection in (collection for collection in COLLECTIONS if collection != without):
                if collection == name:
                    own |= {f"{name}{view}": 1.0 for view in ("", "-uncounted", "-content", "-captions")}
                    own |= {f"{name}-{size}{view}": 0.3 for size in SMALL for view in ("", "-uncounted")}
                else:
                    others |= {f"{collection}{view}": 0.5 for view in ("", "-uncounted", "-content", "-captions")}
            sightings += [(part, fold, name, *source) for part in (fold, name) for source in own.items()]
            sightings += [(fold, fold, name, *source) for source in others.items()]
        return fit_pictures(
            [own._replace(weight=weight) for *sighting, weight in sightings for own in self.recordings(*sighting)]
        )

    def extractor(self, *sources):
        """All of them share their text encoders, and so what those have embedded."""
        if sources not in self._extractors:
            self._extractors[sources] = phraselens.Extractor([*map(self.source, sources)], store=self.store)
            self._extractors[sources].text_models = self._text_models
        return self._extractors[sources]

    def source(self, name):
        """A collection, or after a dash a view of it.

        `N` is a seeded sample of N images, `uncounted` is as the web would show it, `content` hides its captions, and
        `captions` keeps only those. `text` is a corpus of a set's sentences, without their answers.
        """
        if name.endswith("-uncounted"):
            return WithoutCounts(self.source(name.removesuffix("-uncounted")))
        if name not in self.store.collections():
            self._index(name, *name.partition("-")[::2])
        return phraselens.open_source(name, self.store)

    def _index(self, name, base, view):
        if view == "content":
            phraselens.index(self.data / base, name, by_content=True, store=self.store)
            return
        if view == "text":
            rows = [{"text": item.sentence.text} for item in self.sets[base]]
        else:
            with (self.data / base / "metadata.csv").open(encoding="utf-8") as file:
                rows = list(csv.DictReader(file))
        if view.isdigit():
            kept = set(random.Random(0).sample(sorted({row["file_name"] for row in rows}), int(view)))
            rows = [row for row in rows if row["file_name"] in kept]
        (table := self.folder / f"{name}.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
        if view in ("text", "captions"):
            phraselens.index(table, name, corpus=True, store=self.store)
        else:
            phraselens.index(self.data / base, name, captions=table, store=self.store)

    @cached_property
    def _rows(self):
        return all_rows(self.sets)

    def _corpus(self, encoder):
        if encoder not in self._corpora:
            if encoder == CLIP_MODEL:
                rows = [row for row in self._rows if row.kind not in OTHERS]
            else:
                rows = [row for row in self._rows if row.kind in OTHERS]
                for row in [row for row in self._rows if row.kind not in OTHERS][::MULTILINGUAL_SHARE]:
                    rows.append(row._replace(example=row.example._replace(draws=row.example.draws * 2)))
            examples = [row.example for row in rows]
            allowed = Chunk([phraselens.Sentence(x.words.text) for x in examples]).grid(SpanLengths(2, LENGTHS))
            self._corpora[encoder] = rows, WordExamples(examples, allowed, self._text_models.open(encoder))
            gc.freeze()
        return self._corpora[encoder]

    def _fit(self, part, encoder):
        rows, corpus = self._corpus(encoder)
        banned = {text for name in self.sets for gold in self.held_out(part, name) for text in expressions_of(gold)}
        used = torch.tensor(
            [part not in (row.kind, row.fold) and banned.isdisjoint(row.expressions | row.added) for row in rows]
        )
        if not corpus.encoder.embeds_phrases:
            return corpus.stages(corpus.fit(used, BRIEF), None)
        words = corpus.fit(used, WORDS)
        halves = torch.tensor([row.half for row in rows])
        by_half = [corpus.fit(used & (halves != half), BRIEF) for half in range(2)]
        return corpus.stages(words, PhraseExamples(corpus, corpus.held_out_logits(halves, by_half)).fit(used, PHRASES))
