"""Local labelers against Watson's recorded replies of 2017 and 2018."""

import hashlib
import random
from itertools import count
from pathlib import Path

import phraselens
from harness import table
from phraselens.defaults import WATSON_WORDS_MODEL
from phraselens.evaluation.comparison import compare_labels
from phraselens.sources.files import find_images

CLASSIFIERS = [
    "resnet18.a1_in1k",
    "resnet50.a1_in1k",
    "mobilenetv3_large_100.ra_in1k",
    "vit_base_patch16_224.augreg_in21k",
]


def was_tuned_on(path):
    """The broad labels were chosen on half of the kinds of picture, told by the start of the file's name."""
    return hashlib.sha256(Path(path).name.split("_")[0].encode()).digest()[0] % 2 == 0


def main(data, scratch):
    store = phraselens.Store(scratch)
    names = {"Watson": f"watson:{data / 'watson'}"}
    names |= {f"`{name}{suffix}`": name + suffix for name in CLASSIFIERS for suffix in ("", "+broad")}
    names["CLIP zero-shot, Watson's vocabulary"] = f"clip:{data / 'watson/vocabulary.txt'}"
    labelers = {title: phraselens.open_labeler(name, store) for title, name in names.items()}
    paths = [image.path for image in find_images([data / "watson/v3-2017", data / "watson/v3-2018"])]
    whole = phraselens.compare_labelers(paths, labelers, store=store).rows
    unseen = phraselens.compare_labelers([path for path in paths if not was_tuned_on(path)], labelers, store=store).rows
    columns = {
        "Rand index": lambda row: row["rand_index"],
        "Top-1": lambda row: f"{row['top_1'].value:.2f}",
        "Any tied": lambda row: row["any_tied"],
        "Through ancestors": lambda row: f"{row['through_ancestors'].value:.2f}",
        "Noisy": lambda row: "" if row["noisy"] is None else row["noisy"],
    }
    for title, rows in (("held-out", unseen), ("all", whole)):
        table(
            f"Against Watson, {title}: {rows[0]['images']} images",
            {row["model"]: row for row in rows[1:]},
            columns,
        )


def successor(data, scratch):
    """`watson-like:` on images whose replies it has not seen."""
    folder, store, numbers = data / "watson", phraselens.Store(), count()
    recorded = phraselens.label(folder / "v3-2017", folder / "v3-2018", model=f"watson:{folder}", store=store)
    watson = {Path(image.path): image for image in recorded if image.label}

    def learnt(groups, paths):
        for group in sorted({groups[path] for path in paths}):
            (archive := scratch / str(next(numbers))).mkdir()
            for path in (path for path in groups if groups[path] != group):
                for file in (file for file in path.parent.iterdir() if file.name.startswith(path.stem + ".")):
                    (archive / file.name).symlink_to(file)
            own = [path for path in paths if groups[path] == group]
            yield from zip(own, phraselens.label(*own, model=f"watson-like:{archive}", store=store), strict=True)

    shuffled = random.Random(0).sample(list(watson), len(watson))
    folds = {path: place % 5 for place, path in enumerate(shuffled)}
    kinds = {path: path.name.split("_")[0] for path in watson if path.parent.name == "v3-2018"}
    older = [path for path in watson if path not in kinds]
    splits = {
        "Five-fold cross-validation": dict(learnt(folds, watson)),
        "Whole kinds left out": dict(learnt(kinds, kinds)),
        "Another archive": dict(learnt({path: path in older for path in watson}, older)),
    }
    broad = dict(zip(watson, phraselens.label(*watson, model=WATSON_WORDS_MODEL, store=store), strict=True))
    rows = {}
    for title, labelled in splits.items():
        for part, paths in (
            ("", list(labelled)),
            (", held-out kinds", [x for x in labelled if not was_tuned_on(x) or x in older]),
        ):
            runs = {"Watson": watson, "like": labelled, "broad": broad}
            listed = {name: [run[path] for path in paths] for name, run in runs.items()}
            rows[title + part] = compare_labels(listed, dict.fromkeys(runs, ()), dict.fromkeys(runs)).rows
    columns = {
        "Images": lambda rows: rows[1]["images"],
        "Any tied": lambda rows: rows[1]["any_tied"],
        "Rand index": lambda rows: rows[1]["rand_index"],
        "`+broad`, any tied": lambda rows: f"{rows[2]['any_tied'].value:.3f}",
    }
    table("`watson-like:`", rows, columns)
