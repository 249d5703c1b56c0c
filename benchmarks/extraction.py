"""Sentences a second, with all labels stored."""

import json
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

from corpus import split_flickr
from harness import peak_memory, race, table

SOURCE = "flickr-5000"


def _lines(path):
    return Path(path).read_text(encoding="utf-8").splitlines()


def timed_command(*arguments):
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "phraselens", *map(str, arguments)], check=True, capture_output=True)
    return {"seconds": time.perf_counter() - started}


def command_line(sentences, source, scorer="paper"):
    """Start-up is the time of the same command on one sentence."""
    options = ["--scorer", scorer]
    startup = timed_command("extract", "a black dog", "--source", source, *options)["seconds"]
    seconds = timed_command("extract", "-i", sentences, "--source", source, "-o", "/dev/null", *options)["seconds"]
    return {"rate": len(_lines(sentences)) / (seconds - startup), "startup": startup, "seconds": seconds - startup}


def _timed(started, work, count):
    ready = time.perf_counter()
    work()
    return {"rate": count / (time.perf_counter() - ready), "startup": ready - started}


def api(sentences, scorer):
    started, texts = time.perf_counter(), _lines(sentences)
    import phraselens

    extractor = phraselens.Extractor(SOURCE, scorer=scorer)
    extractor("a black dog")
    return _timed(started, lambda: extractor.extract(texts), len(texts))


def _tantivy_index(folder, captions):
    import tantivy

    folder.mkdir()
    schema = tantivy.SchemaBuilder().add_text_field("words", tokenizer_name="whitespace")
    writer = tantivy.Index(schema.add_unsigned_field("rank", fast=True).build(), str(folder)).writer(num_threads=1)
    for place, (_, words) in enumerate(captions):
        document = tantivy.Document(words=" ".join(words))
        document.add_unsigned("rank", len(words) << 40 | place)
        writer.add_document(document)
    writer.commit()
    writer.wait_merging_threads()
    return folder


def bare_look_ups(folder, phrases, sentences):
    started = time.perf_counter()
    import tantivy

    index, queries = tantivy.Index.open(folder), json.loads(Path(phrases).read_text())
    searcher, schema = index.searcher(), index.schema

    def look_up():
        for words in queries:
            query = tantivy.Query.phrase_query(schema, "words", words)
            _ = searcher.search(query, 5, order_by_field="rank", order=tantivy.Order.Asc).hits

    return _timed(started, look_up, sentences)


def gensim_phrases(captions, sentences):
    started, texts = time.perf_counter(), _lines(sentences)
    from gensim.models.phrases import Phrases
    from gensim.utils import simple_preprocess

    model = Phrases([simple_preprocess(line.partition(",")[2], min_len=1) for line in _lines(captions)]).freeze()
    return _timed(started, lambda: [model[simple_preprocess(text, min_len=1)] for text in texts], len(texts))


def prepared(data, scratch):
    """Index the collection and write the sentences. Returns the captions file, the sentences file and the texts."""
    import phraselens

    captions, texts = split_flickr(data, scratch)
    phraselens.index(data / "flickr", SOURCE, captions=captions, replace=True)
    (sentences := scratch / "sentences.txt").write_text("\n".join(texts), encoding="utf-8")
    return captions, sentences, texts


def stored(data, scratch):
    import phraselens

    captions, sentences, texts = prepared(data, scratch)
    timed_command("label", "--source", SOURCE, "--embed", "-o", "/dev/null")
    extractor, asked = phraselens.Extractor(SOURCE, scorer="paper"), []
    rank = extractor.source.rank
    extractor.source.rank = lambda phrases, depth: asked.extend(phrases) or rank(phrases, depth)
    extractor.extract(texts)
    (phrases := scratch / "phrases.json").write_text(json.dumps([phrase.split() for phrase in asked if " " in phrase]))
    folder = _tantivy_index(scratch / "tantivy", extractor.source.phrases.captions())
    contenders = {
        f"Bare tantivy loop, the same {len(asked):,} look-ups": partial(bare_look_ups, folder, phrases, len(texts)),
        "`extract --scorer paper`": partial(command_line, sentences, SOURCE),
        "`Extractor`, paper": partial(api, sentences, "paper"),
        "`extract --scorer fused`": partial(command_line, sentences, SOURCE, "fused"),
        "`Extractor`, fused": partial(api, sentences, "fused"),
        "gensim Phrases, text only": partial(gensim_phrases, captions, sentences),
    }
    rows = race(contenders)
    bare = next(iter(rows.values()))["rate"]
    columns = {
        "Sentences a second": lambda row: f"{row['rate']:,.0f}",
        "Of the bare loop": lambda row: f"{row['rate'] / bare:.0%}",
        "Start-up": lambda row: f"{row['startup']:.1f} s",
        "Peak memory": peak_memory,
    }
    table(f"Extracting from {len(texts):,} sentences, all labels stored", rows, columns)
    times = race({"`--help`": partial(timed_command, "--help")})
    table("Start-up", times, {"Seconds": lambda row: f"{row['seconds']:.2f}"})
