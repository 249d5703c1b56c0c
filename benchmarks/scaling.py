"""Ten times the captions, the sentences or the collection."""

import itertools
import random
from collections import defaultdict
from functools import partial

from corpus import flickr_rows, write_captions
from extraction import SOURCE, command_line, prepared, timed_command
from harness import peak_memory, race, table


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


def _indexing(scratch, texts, count):
    """Five captions an image. The files are empty, since indexing reads none."""
    (folder := scratch / str(count)).mkdir()
    names = [f"{number}.jpg" for number in range(count // 5)]
    for name in names:
        (folder / name).touch()
    rows = zip((name for name in names for _ in range(5)), new_sentences(texts, 1), strict=False)
    write_captions(folder / "metadata.csv", rows)
    return partial(timed_command, "index", folder, "--name", f"size{count}", "--store", scratch / "store")


def main(data, scratch):
    rows = flickr_rows(data)
    texts = [text for _, text in rows]
    contenders = {f"`index`, {count:,} captions": _indexing(scratch, texts, count) for count in (100_000, 1_000_000)}
    _, held_out, _ = prepared(data, scratch)
    timed_command("label", data / "flickr", "-o", "/dev/null")
    for count in (5_000, 50_000):
        (path := scratch / f"{count}.txt").write_text("\n".join(itertools.islice(new_sentences(texts, 2), count)))
        contenders[f"`extract`, {count:,} sentences"] = partial(command_line, path, SOURCE)
    for count in (30_000, 300_000):
        pairs = zip(itertools.cycle(dict(rows)), itertools.islice(new_sentences(texts, 3), count))
        captions = write_captions(scratch / "generated.csv", pairs)
        timed_command("index", data / "flickr", "--captions", captions, "--name", f"generated{count}", "--replace")
        contenders[f"`extract`, 5,000 sentences, {count:,} captions"] = partial(
            command_line, held_out, f"generated{count}"
        )
    table("Scaling", race(contenders), {"Seconds": lambda row: f"{row['seconds']:.1f}", "Peak memory": peak_memory})
