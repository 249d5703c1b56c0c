"""What a lower precision does to labels and to answers."""

from pathlib import Path

import phraselens
from harness import table
from network.sets import COLLECTIONS
from phraselens import Extractor, Runtime


def main(data, scratch):
    store, rows = phraselens.Store(), {}
    for precision in ("fp32", "bf16", "int8"):
        labeler = phraselens.open_labeler(store=store, runtime=Runtime("cpu", precision))
        rows[precision] = row = {
            folder: {
                image.path: image.label.id for image in phraselens.label(data / folder, model=labeler, store=store)
            }
            for folder in ("imagenet", "flickr")
        }
        for name in COLLECTIONS:
            phraselens.index(data / name, name, replace=True, store=store)
            extractor = Extractor(name, scorer="paper", model=labeler, store=store)
            [run] = phraselens.evaluate(
                phraselens.read_gold(data / "gold" / f"{name}.jsonl"), extractor, baselines=False
            )
            row[f"{name} exact"] = run.figures["exact"].value

    def share(row, folder, expected):
        return f"{sum(label == expected(path) for path, label in row[folder].items()) / len(row[folder]):.1%}"

    columns = {
        "Accuracy, imagenet": lambda row: share(row, "imagenet", lambda path: Path(path).name[:9]),
        "Same as fp32, imagenet": lambda row: share(row, "imagenet", rows["fp32"]["imagenet"].get),
        "Same as fp32, flickr": lambda row: share(row, "flickr", rows["fp32"]["flickr"].get),
        "`paper`, flickr": lambda row: f"{row['flickr exact']:.3f}",
        "`paper`, recipes": lambda row: f"{row['recipes exact']:.3f}",
    }
    table("Precisions", rows, columns)
