"""Ten times the captions, and ten times again."""

import itertools
import random
from collections import defaultdict
from functools import partial

from corpus import flickr_rows, write_captions
from extraction import command_line, prepared, timed_command
from harness import ROOT, in_own_process, peak_memory, race, table
from released import checked_out, timed_in


def new_sentences(texts, seed):
    """Endless new captions from a word-bigram model, so that a larger input is not just repeats."""
    chance, following = random.Random(seed), defaultdict(list)
    for text in texts:
        for word, after in itertools.pairwise(["", *text.split(), ""]):
            following[word].append(after)
    while True:
        words = [chance.choice(following[""])]
        while words[-1]:
            words.append(chance.choice(following[words[-1]]))
        yield " ".join(words[:-1])


def _collection(folder, captions):
    """Five captions an image. The files are empty, since indexing reads none."""
    folder.mkdir()
    for number in range(len(captions) // 5):
        (folder / f"{number}.jpg").touch()
    write_captions(folder / "metadata.csv", ((f"{number // 5}.jpg", text) for number, text in enumerate(captions)))
    return folder


def main(data, scratch):
    rows, sizes = flickr_rows(data), (100_000, 1_000_000, 10_000_000)
    texts = list(itertools.islice(new_sentences([text for _, text in rows], 1), sizes[-1]))
    columns = {"Seconds": lambda row: f"{row['seconds']:.2f}", "Peak memory": peak_memory}

    def indexing(checkout, name, captions):
        folder = scratch / name if (scratch / name).exists() else _collection(scratch / name, captions)
        return partial(
            timed_in, checkout, "index", folder, "--name", name, "--store", scratch / f"store-{checkout.name}"
        )

    long = [" ".join(texts[first : first + 100]) for first in range(0, sizes[0], 100)]
    contenders = {f"{count:,} captions": indexing(ROOT, str(count), texts[:count]) for count in sizes[:2]}
    contenders["The million, in version 0.1.0"] = indexing(checked_out(scratch), str(sizes[1]), ())
    contenders["The 100,000, joined by the hundred"] = indexing(ROOT, "long", long)
    contenders["The 100,000, joined by the thousand"] = indexing(
        ROOT, "longer", [" ".join(long[n : n + 10]) for n in range(0, 1000, 10)]
    )
    largest = {f"{sizes[-1]:,} captions, one run": in_own_process(indexing(ROOT, str(sizes[-1]), texts))}
    table("`index`", race(contenders) | largest, columns)

    _, held_out, _ = prepared(data, scratch)
    timed_command("label", data / "flickr", "-o", "/dev/null")
    contenders = {}
    for count in sizes:
        captions = write_captions(scratch / f"{count}.csv", zip(itertools.cycle(dict(rows)), texts[:count]))
        timed_command("index", data / "flickr", "--captions", captions, "--name", f"generated{count}", "--replace")
        contenders[f"{count:,} captions"] = partial(command_line, held_out, f"generated{count}")
    table("`extract --scorer paper`, 5,000 sentences", race(contenders), columns)
    for count in sizes:
        timed_command("remove", f"generated{count}")
