"""Sentences a second with no source, beside spaCy's small English pipeline, and memory over a million."""

import itertools
import json
import multiprocessing
import time
from functools import partial

from extraction import timed_command
from harness import in_own_process, peak_memory, race, table
from network.sets import lines_of
from phraselens.text import segment
from phraselens_models.streams import usable_cores
from scaling import new_sentences
from stock import spacy_pipeline, spacy_spans

OTHER_LANGUAGES = {"Spanish": "es", "Russian": "ru", "Hindi": "hi", "Chinese": "zh", "Japanese": "ja"}


def _lines(path):
    with open(path, encoding="utf-8") as file:  # noqa: PTH123
        return file.read().split("\n")


def _spacy_share(texts, all_ready, times):
    pipeline = spacy_pipeline()
    pipeline("a dog")
    all_ready.wait()
    started = time.perf_counter()
    for doc in pipeline.pipe(texts, batch_size=256):
        spacy_spans(doc)
    times.put(time.perf_counter() - started)


def spacy_on_each_core(path):
    texts, cores = _lines(path), usable_cores()
    all_ready, times = multiprocessing.Barrier(cores), multiprocessing.Queue()
    shares = [
        multiprocessing.Process(target=_spacy_share, args=(texts[n::cores], all_ready, times)) for n in range(cores)
    ]
    for process in shares:
        process.start()
    seconds = max(times.get() for _ in shares)
    for process in shares:
        process.join()
    return {"rate": len(texts) / seconds}


def command_line(path, warm_up):
    """Start-up is the time of the same command on a few sentences."""
    startup = timed_command("extract", *warm_up)["seconds"]
    seconds = timed_command("extract", "-i", path, "-o", "/dev/null")["seconds"]
    return {"rate": len(_lines(path)) / (seconds - startup), "startup": startup}


def api(path, warm_up, precision):
    import phraselens

    extractor, texts = phraselens.Extractor(runtime=phraselens.Runtime(precision=precision)), _lines(path)
    extractor.extract(warm_up)
    started = time.perf_counter()
    extractor.extract(texts)
    return {"rate": len(texts) / (time.perf_counter() - started)}


def _texts(data, *names):
    return [json.loads(line)["text"] for name in names for line in _lines(data / f"prose/{name}.jsonl") if line]


def _as_long_as_the_english(data, language):
    """Up to 5,000 sentences of 12 to 22 words. The English ones have 16 on average."""
    lines = lines_of(data / f"plain/{language}.txt.xz")
    return [line for line in lines if 12 <= len(segment(line).words) <= 22][:5000]


def main(data, scratch):
    texts = _texts(data, "news", "tweets", "reviews", "films")
    (path := scratch / "english.txt").write_text("\n".join(texts), encoding="utf-8")
    others = {name: scratch / f"{name}.txt" for name in OTHER_LANGUAGES}
    for name, file in others.items():
        file.write_text("\n".join(_as_long_as_the_english(data, OTHER_LANGUAGES[name])), encoding="utf-8")
    warm_up = ["We drove over the old stone bridge.", "犬と消火栓がある"]
    rows = race(
        {
            "spaCy, a process a core": partial(spacy_on_each_core, path),
            "`extract`": partial(command_line, path, warm_up),
            "`Extractor`": partial(api, path, warm_up, "auto"),
            "`Extractor`, fp32": partial(api, path, warm_up, "fp32"),
        }
        | {f"`Extractor`, {name}": partial(api, file, warm_up, "auto") for name, file in others.items()}
    )
    columns = {
        "Sentences a second": lambda row: f"{row['rate']:,.0f}",
        "Ratio": lambda row: f"{row['rate'] / next(iter(rows.values()))['rate']:.2f}",
        "Start-up": lambda row: f"{row['startup']:.1f} s" if "startup" in row else "",
        "Peak memory": peak_memory,
    }
    table(f"Extracting from {len(texts):,} sentences with no source", rows, columns)


def memory(data, scratch):
    """One run each, on generated sentences, which keep bringing new phrases."""
    rows = {}
    for count in (100_000, 1_000_000):
        sentences = itertools.islice(new_sentences(_texts(data, "news", "reviews", "films"), 0), count)
        (path := scratch / "generated.txt").write_text("\n".join(sentences), encoding="utf-8")
        rows[f"{count:,} sentences"] = in_own_process(partial(timed_command, "extract", "-i", path, "-o", "/dev/null"))
    table("Memory with no source", rows, {"Seconds": lambda row: f"{row['seconds']:.0f}", "Peak memory": peak_memory})
