"""This checkout beside version 0.2.0: whether the scorers without a network write the same bytes, and how fast."""

import hashlib
import json
import random
import subprocess
import sys
from functools import partial
from pathlib import Path

from corpus import flickr_rows, write_captions
from harness import ROOT, race, table
from released import checked_out, environment_of, timed_in

COMMIT = "21831c9"
IMAGES, TERMS, SINGLE_CALLS = 600, 100_000, 300
IN_PYTHON = """if True:
    import json, sys, time, phraselens
    options, texts, calls = json.loads(sys.argv[1]), open(sys.argv[2]).read().split("\\n"), int(sys.argv[3])
    finder = phraselens.TermTagger(**options) if "terms" in options else phraselens.Extractor(**options)
    finder.extract(["a black dog runs", "Vi kørte over den gamle bro i går."])
    started = time.perf_counter()
    for text in texts[:calls]:
        finder(text)
    between = time.perf_counter()
    for result in finder.stream(texts[calls:]):
        pass
    print(json.dumps({"call": (between - started) / calls, "stream": time.perf_counter() - between}))"""


def contender(checkout, options, sentences, output):
    flags = [word for name, value in options.items() for word in (f"--{name}", value)]
    command = timed_in(checkout, "extract", "-i", sentences, "-o", output, *flags)["seconds"]
    arguments = [sys.executable, "-c", IN_PYTHON, json.dumps(options), sentences, str(SINGLE_CALLS)]
    done = subprocess.run(arguments, check=True, capture_output=True, env=environment_of(checkout))
    digest = hashlib.sha256(Path(output).read_bytes()).hexdigest()
    return json.loads(done.stdout) | {"command": command, "digest": digest}


def write_inputs(data, scratch):
    """A collection with its labels stored, the captions of other photos, the prose five times over, and terms."""
    rows = flickr_rows(data)
    indexed = set(list(dict(rows))[:IMAGES])
    write_captions(scratch / "captions.csv", (row for row in rows if row[0] in indexed))
    store = ("--store", scratch / "store")
    timed_in(ROOT, "index", data / "flickr", "--name", "flickr", "--captions", scratch / "captions.csv", *store)
    timed_in(ROOT, "label", "--source", "flickr", "--embed", "-o", "/dev/null", *store)
    captions = [text for name, text in rows if name not in indexed]
    (scratch / "captions.txt").write_text("\n".join(captions[:10_000]), encoding="utf-8")

    lines = (line for name in ("news", "tweets", "reviews", "films") for line in (data / f"prose/{name}.jsonl").open())
    prose = [json.loads(line)["text"] for line in lines]
    (scratch / "prose.txt").write_text("\n".join(prose * 5), encoding="utf-8")
    words = [text.split() for text in prose + captions]
    runs = {" ".join(x[at : at + size]) for x in words for size in (2, 3, 4) for at in range(len(x) - size)}
    (scratch / "terms.txt").write_text("\n".join(random.Random(0).sample(sorted(runs), TERMS)), encoding="utf-8")


def main(data, scratch):
    write_inputs(data, scratch)
    store = {"store": str(scratch / "store")}
    with_source = store | {"source": "flickr"}
    cases = {f"`{name}`": (with_source | {"scorer": name}, "captions.txt") for name in ("paper", "clip", "npmi")}
    cases["`--terms`"] = ({"terms": str(scratch / "terms.txt")}, "prose.txt")
    checkouts = {"before": checked_out(scratch, COMMIT), "now": ROOT}
    rows = {}
    for title, (options, sentences) in cases.items():
        arguments = (options, str(scratch / sentences), str(scratch / "results.jsonl"))
        rows[title] = race({name: partial(contender, folder, *arguments) for name, folder in checkouts.items()})

    def ratio(key, row):
        return f"{row['now'][key] / row['before'][key]:.2f}"

    columns = {
        "Same bytes": lambda row: "yes" if row["now"]["digest"] == row["before"]["digest"] else "no",
        "`extract`": partial(ratio, "command"),
        "`stream`": partial(ratio, "stream"),
        "A call a sentence": lambda row: f"{ratio('call', row)} ({1000 * row['now']['call']:.2f} ms)",
    }
    table("Time, as a share of that of version 0.2.0", rows, columns)
