"""Local labelers against Watson's recorded replies of 2017 and 2018."""

import hashlib
from pathlib import Path

import phraselens
from harness import table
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
    rate = {"Images a second": lambda row: row["images_a_second"] or ""}
    for title, rows, more in (("held-out", unseen, {}), ("all", whole, rate)):
        table(
            f"Against Watson, {title}: {rows[0]['images']} images",
            {row["model"]: row for row in rows[1:]},
            columns | more,
        )
