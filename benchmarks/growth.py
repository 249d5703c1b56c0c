"""Every other command and its function, on a small input and on one ten times as large."""

import io
import json
import random
import shutil
import tarfile
import tempfile
import time
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from corpus import flickr_rows, write_captions
from extraction import timed_command
from harness import race, table

MODELS = ("resnet50.a1_in1k", "resnet18.a1_in1k")
# The command, and the same through the API. $ stands for the folder of inputs, and % for an empty one.
JOBS = {
    "`fit`, 60 marks": ("fit $/gold.jsonl -o %/a.safetensors", "p.fit(p.read_gold('$/gold.jsonl'), '%/a.safetensors')"),
    "`coverage`, 1,000 sentences": (
        "coverage -i $/few.txt --source {name}",
        "p.coverage(p.read_sentences('$/few.txt'), '{name}')",
    ),
    "`terms`, 10,000 results": ("terms $/many.jsonl -o %/a.csv", "p.terms(p.read_results('$/many.jsonl'))"),
    "`report`, 1,000 results": ("report $/few.jsonl -o %/a.html", "p.report(p.read_results('$/few.jsonl'))"),
    "`compare`, 300 stored images": (
        f"compare $/photos --model {MODELS[0]} --model {MODELS[1]}",
        f"p.compare_labelers(['$/photos'], dict(zip({MODELS}, {MODELS})))",
    ),
    "`pack`, 300 images": (
        "pack %/a.pack --source {name} --no-models",
        "p.pack('%/a.pack', '{name}', models=[], clip_models=[])",
    ),
    "`unpack`, 300 images": ("unpack $/a.pack --store %", "p.unpack('$/a.pack', store='%')"),
    "`merge`, 10,000 results": ("merge $/0.jsonl $/1.jsonl -o %/a.jsonl", "all(p.merge(['$/0.jsonl', '$/1.jsonl']))"),
    **{
        f"`index`, {title}": (f"index $/{path} --name a --store %", f"p.index('$/{path}', 'a', store='%')")
        for title, path in {
            "3,000 rows of Parquet": "a.parquet",
            "3,000 images in a .tar.gz": "a.tar.gz",
            "a corpus of 10,000 sentences": "many.txt",
        }.items()
    },
    "`index`, 300 embedded photos": (
        "index $/photos --name {name}-content --replace --by-content",
        "p.index('$/photos', '{name}-content', replace=True, by_content=True)",
    ),
}


def timed_job(text, folder, is_command):
    with tempfile.TemporaryDirectory() as empty:
        filled = text.format(name=Path(folder).name).replace("%", empty).replace("$", folder)
        if is_command:
            return timed_command(*filled.split())
        started = time.perf_counter()
        eval(filled, {"p": __import__("phraselens")})
        return {"seconds": time.perf_counter() - started}


def _write_inputs(data, folder, times):
    import pyarrow as pa
    import pyarrow.parquet as pq

    import phraselens
    from scaling import new_sentences

    rows = flickr_rows(data)
    names = list(dict(rows))[: 300 * times]
    (folder / "photos").mkdir(parents=True)
    for name in names:
        shutil.copy(data / "flickr" / name, folder / "photos")
    captions = write_captions(folder / "c.csv", ((Path(name).name, text) for name, text in rows[: 5 * len(names)]))
    phraselens.index(folder / "photos", folder.name, captions=captions, replace=True)
    for model in MODELS:
        list(phraselens.label(folder / "photos", model=model, embed=True))
    phraselens.pack(folder / "a.pack", folder.name, models=[], clip_models=[])
    texts = list(islice(new_sentences([text for _, text in rows], times), 10_000 * times))
    (folder / "many.txt").write_text("\n".join(texts))
    (folder / "few.txt").write_text("\n".join(texts[: len(texts) // 10]))
    extractor = phraselens.Extractor(folder.name, scorer="paper")
    phraselens.extract(texts[: len(texts) // 10], extractor).save(folder / "few.jsonl")
    for name, shard in (("many", None), ("0", "0/2"), ("1", "1/2")):
        phraselens.extract(texts, extractor, shard=shard).save(folder / f"{name}.jsonl")
    (folder / "gold.jsonl").write_text("\n".join((data / "prose/tweets.jsonl").read_text().split("\n")[: 60 * times]))
    pairs = [((data / "flickr" / name).read_bytes(), text) for name, text in islice(cycle(rows[::5]), 3000 * times)]
    pq.write_table(
        pa.Table.from_pylist([{"image": {"bytes": x}, "text": y} for x, y in pairs]), folder / "a.parquet", 100
    )
    with tarfile.open(folder / "a.tar.gz", "w:gz", compresslevel=1) as archive:
        for number, (image, text) in enumerate(pairs):
            for suffix, content in (("jpg", image), ("txt", text.encode())):
                (member := tarfile.TarInfo(f"{number}.{suffix}")).size = len(content)
                archive.addfile(member, io.BytesIO(content))


def main(data, scratch):
    folders = [scratch / "growth-1", scratch / "growth-10"]
    for folder, times in zip(folders, (1, 10), strict=True):
        _write_inputs(data, folder, times)
    ways = {"Command": (0, 0), "Ten times": (0, 1), "Function": (1, 0), "Ten times, function": (1, 1)}
    rows = {
        title: race(
            {way: partial(timed_job, texts[api], str(folders[large]), not api) for way, (api, large) in ways.items()}
        )
        for title, texts in JOBS.items()
    }
    columns = {way: lambda row, way=way: f"{row[way]['seconds']:.1f} s, {row[way]['peak_mb']:,.0f} MB" for way in ways}
    table("Ten times the input", rows, columns)


def tagging(data, scratch):
    """Two lists of 100,000 terms, on the English prose ten times over."""
    from network.wordnet import WordNet
    from phraselens.text import segment

    lines = (line for name in ("news", "tweets", "reviews", "films") for line in (data / f"prose/{name}.jsonl").open())
    texts = [json.loads(line)["text"] for line in lines]
    (sentences := scratch / "sentences.txt").write_text("\n".join(texts * 10))
    everything = map(segment, [*texts, *(text for _, text in flickr_rows(data))])
    runs = {x.phrase(at, at + size) for x in everything for size in (2, 3, 4) for at in range(len(x.words) - size)}
    nouns = sorted({lemma for noun in WordNet().nouns.values() for lemma in noun.lemmas})
    lists = {
        "WordNet's longest nouns": sorted(nouns, key=len)[-100_000:],
        "Runs of words from these sentences and Flickr's": random.Random(0).sample(sorted(runs), 100_000),
    }
    rows = {}
    for title, listed in lists.items():
        (terms := scratch / "terms.txt").write_text("\n".join(listed))
        command = partial(timed_command, "extract", "--terms", terms, "-o", "/dev/null")
        times = race({"one": partial(command, "a dog"), "all": partial(command, "-i", sentences)})
        start, whole = (row["seconds"] for row in times.values())
        rows[title] = {"Sentences a second": f"{10 * len(texts) / (whole - start):,.0f}", "Start-up": f"{start:.1f} s"}
    table("`extract --terms`", rows, {name: lambda row, name=name: row[name] for name in rows[title]})
