"""Make the shipped network. It takes about two and a half hours on two cores, and under half of that with bf16.

It needs the extra `dev`, protobuf, and Debian's wordnet-base.

Usage: python scripts/fit_network.py DATA WORK [STEP]...   (DATA as in docs/benchmarks.md; all steps by default)

WORK keeps what each step made, and a run goes on from there. Delete a file in it to have it made again.
$LABELLED_SHARE scales the text that the teacher labels, and $STUDENT_STEPS sets the length of the last fit.
"""

import hashlib
import multiprocessing
import os
import pickle
import sys
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import safetensors.torch
import torch
from sentencepiece import SentencePieceProcessor

from network import adjectives, annotating, dictionaries, labelling, pieces, student, swaps, teacher
from network.examples import Examples, examples_of
from network.sets import listed_sets
from network.sources import Collections
from network.wordnet import WordNet
from phraselens.proposing.network.vocabulary import VOCABULARY, Speller
from phraselens.scoring.weights import SHIPPED, Weights, shipped_weights
from phraselens.text import segment
from phraselens_models.streams import usable_cores, without_cycle_collection

STUDENT_STEPS = int(os.environ.get("STUDENT_STEPS", 2_500))


def kept(path: Path, make: Callable[[], Any]) -> Any:
    """What `make` gives, which it is asked for only once."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".part").write_bytes(pickle.dumps(make()))
        path.with_suffix(".part").replace(path)
    with without_cycle_collection():
        return pickle.loads(path.read_bytes())


def on_every_core(function: Callable[[str], Any], languages: list[str]) -> list[Any]:
    with ProcessPoolExecutor(usable_cores(), multiprocessing.get_context("spawn")) as pool:
        return list(pool.map(function, languages))


def languages_of(data: Path) -> list[str]:
    sets = listed_sets(data / "marked") + listed_sets(data / "trees")
    languages = dict.fromkeys([*labelling.PLAIN, *(info.language for info in sets if info.may_be_fitted)])
    return [language for language in languages if language != "zh_Hant"]  # it goes with zh


def fit_teacher(data: Path, work: Path) -> None:
    if not (path := work / "teacher.safetensors").exists():
        safetensors.torch.save_file(teacher.fit_teacher(data), path)


def label(data: Path, work: Path) -> None:
    on_every_core(partial(labelling.label_language, data, work), list(labelling.PLAIN))


def read_dictionaries(data: Path, work: Path) -> None:
    def split_and_merge() -> Any:
        wordnet = WordNet()
        entries = dictionaries.read_entries(data, wordnet)
        for language in languages_of(data):
            make = partial(dictionaries.Dictionary, language, entries.get(language, []), wordnet.singulars())
            kept(work / "dictionaries" / f"{language}.pickle", make)
        return dictionaries.merged(entries)

    with without_cycle_collection():
        kept(work / "dictionaries" / "merged.pickle", split_and_merge)
    tokenizer, _ = kept(work / "pieces.pickle", pieces.folded_pieces)
    (work / "tokenizer.model").write_bytes(tokenizer)


def adjectives_in(data: Path, work: Path, language: str) -> Counter[str]:
    uses = Counter[str]()
    with without_cycle_collection():
        for text, sources in annotating.sources_of(data, work, language).items():
            if sources.tokens or sources.labels:
                words = segment(text)
                relations = annotating.parse_from(words, sources).relations
                uses.update(word for word, relation in zip(words.words, relations, strict=True) if relation == "amod")
    return uses


def sort_adjectives(data: Path, work: Path) -> None:
    def classify() -> dict[str, float]:
        languages = languages_of(data)
        uses = dict(zip(languages, on_every_core(partial(adjectives_in, data, work), languages), strict=True))
        return adjectives.relational_probabilities(sum(uses.values(), Counter()), uses["en"], WordNet())

    kept(work / "adjectives.pickle", classify)


def speller_in(work: Path) -> Speller:
    listed = pickle.loads((work / "dictionaries" / "merged.pickle").read_bytes())
    return Speller(SentencePieceProcessor(str(work / "tokenizer.model")), *listed)


def examples_in(data: Path, work: Path, language: str) -> Examples:
    def make() -> Examples:
        dictionary = pickle.loads((work / "dictionaries" / f"{language}.pickle").read_bytes())
        relational = pickle.loads((work / "adjectives.pickle").read_bytes())
        sentences = annotating.annotate(annotating.sources_of(data, work, language), dictionary, relational)
        with_edges = [sentence for sentence in sentences if sentence.edges and sentence.is_parsed]  # scarce, so twice
        made_up = [*swaps.with_dictionary(sentences, dictionary), *swaps.in_cipher(sentences)]
        made_up += swaps.other_words_alone(sentences)
        return examples_of(sentences + with_edges * (language in annotating.WITH_PARTICLES) + made_up, speller_in(work))

    with without_cycle_collection():
        return kept(work / "examples" / f"{language}.pickle", make)


def fit_student(data: Path, work: Path) -> None:
    examples = Examples.joined(on_every_core(partial(examples_in, data, work), languages_of(data)))
    print(f"{len(examples.sentence_lengths):,} sentences of {examples.sentence_lengths.sum():,} words", flush=True)
    tokenizer, piece_features = kept(work / "pieces.pickle", pieces.folded_pieces)
    piece_features = piece_features.to("cuda" if torch.cuda.is_available() else "cpu")
    ship(student.fit_student(examples, piece_features, STUDENT_STEPS, work / "student.pt"), tokenizer, work)


def ship(fitted: student.Student, tokenizer: bytes, work: Path) -> None:
    """Writes the shipped vocabulary, and the shipped scorer without its stages for pictures."""
    speller = speller_in(work)
    arrays = fitted.tables() | {"tokenizer": np.frombuffer(tokenizer, np.uint8)}
    arrays |= {"noun_keys": speller.nouns.keys, "noun_classes": speller.nouns.classes}
    arrays |= {"phrase_keys": speller.phrases.keys, "phrase_classes": speller.phrases.classes}
    fingerprint = hashlib.sha256(b"".join(arrays[name].tobytes() for name in sorted(arrays))).hexdigest()
    VOCABULARY.write_bytes(safetensors.numpy.save(arrays, {"fingerprint": fingerprint}))
    fitted.layers.network.fingerprint = fingerprint
    Weights(fitted.layers.network.cpu()).save(SHIPPED)


def fit_sources(data: Path, work: Path) -> None:
    Weights(shipped_weights().text, Collections(data, work).picture_stages()).save(SHIPPED)


STEPS = [fit_teacher, label, read_dictionaries, sort_adjectives, fit_student, fit_sources]

if __name__ == "__main__":
    names = [step.__name__ for step in STEPS]
    if len(sys.argv) < 3 or not set(names) >= set(sys.argv[3:]):
        sys.exit(f"{__doc__}Steps: {', '.join(names)}")
    Path(sys.argv[2]).mkdir(exist_ok=True)
    for step in STEPS:
        if step.__name__ in (sys.argv[3:] or names):
            step(Path(sys.argv[1]), Path(sys.argv[2]))
