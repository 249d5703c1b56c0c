"""Which sentences the teacher labels. Its labels are kept a file a language, so the step can resume."""

import os
import pickle
import random
from collections.abc import Iterator
from pathlib import Path

import torch
from safetensors.torch import load_file

from network.precision import fastest_dtype
from network.sets import is_for_fitting, lines_of, marked_sentences
from network.teacher import Labels, Teacher
from network.trees import read_trees
from network.wordnet import WordNet
from phraselens.text import split_sentences


def _each(amount: int, names: str) -> dict[str, int]:
    return dict.fromkeys(names.split(), amount)


# In thousands of word pieces. The teacher does not know the other languages of the plain text.
PLAIN = (
    {"en": 900}
    | _each(110, "de es fr ja zh hi")
    | _each(70, "pt it ru nl ar ko")
    | _each(40, "tr pl id vi th uk sv cs fa zh_Hant hu el he bn ro fi")
    | _each(22, "da nb bg ta te mr ur sw tl ca et eu am ha ms gu")
    | _each(10, "sk sl hr sr lt lv sq mk be ka hy az kk uz mn ne pa kn ml si my km lo af is gl so xh om ga cy or ps")
)
MARKED = (
    _each(45, "en-tasteset en-wetlab en-anem en-materials en-crossner_ai en-wnut17 en-btc en-oamine")
    | _each(25, "en-sofc en-streusle ja-stockmark de-germeval ko-klue")
    | _each(12, "ja-gsd_luw")
)
TREES = {"en-EWT": 90}
_GLOSSES = 130
_SHARE = float(os.environ.get("LABELLED_SHARE", 0.5))  # of each of these amounts


def label_language(data: Path, work: Path, language: str) -> None:
    path = work / "labels" / f"{language}.pickle"
    if path.exists():
        return
    torch.set_num_threads(1)
    teacher = _teacher(work)
    texts = []
    for sentences, thousands in _sources(data, language):
        sentences = [text for text in dict.fromkeys(sentences) if len(text) < 260 and is_for_fitting(text, data)]
        random.Random(0).shuffle(sentences)
        pieces = 0
        for text in sentences:
            pieces += len(teacher.tokenizer(text)["input_ids"])
            if pieces > 1000 * thousands * _SHARE:
                break
            texts.append(text)
    path.parent.mkdir(exist_ok=True)
    path.with_suffix(".part").write_bytes(pickle.dumps(teacher.label(texts)))
    path.with_suffix(".part").replace(path)
    print(f"labelled {len(texts):,} sentences in {language}", flush=True)


def labels_of(work: Path, language: str) -> list[Labels]:
    path = work / "labels" / f"{language}.pickle"
    return pickle.loads(path.read_bytes()) if path.exists() else []


_teachers: dict[Path, Teacher] = {}


def _teacher(work: Path) -> Teacher:
    if work not in _teachers:
        teacher = Teacher().eval()
        teacher.load_state_dict(load_file(work / "teacher.safetensors"), strict=False)
        _teachers[work] = teacher.to(fastest_dtype())
    return _teachers[work]


def _sources(data: Path, language: str) -> Iterator[tuple[list[str], int]]:
    lines = lines_of(data / "plain" / f"{language}.txt.xz")
    yield [sentence for line in lines for _, sentence in split_sentences(line)], PLAIN[language]
    for name, thousands in MARKED.items():
        if name.startswith(f"{language}-"):
            yield [x.text for x in marked_sentences(data / "marked" / f"{name}.jsonl.xz")], thousands
    for name, thousands in TREES.items():
        if name.startswith(f"{language}-"):
            yield [tree.text for tree in read_trees(data / "trees" / f"{name}.conllu.xz")], thousands
    if language == "en":
        yield WordNet().glosses_of_things(), _GLOSSES
