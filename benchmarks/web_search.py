"""`fetch` beside icrawler's stock crawl(), on a loopback Bing that takes 100 ms a reply."""

import logging
import random
import tempfile
import time
from functools import partial

from corpus import split_flickr
from harness import peak_memory, race, table
from services import Service

SENTENCES, STOCK_SAMPLE = 30, 6


def _all_spans(texts):
    from phraselens.text import segment

    return [
        words.query(first, stop)
        for words in map(segment, texts)
        for first in range(len(words.words))
        for stop in range(first + 2, min(first + 6, len(words.words)) + 1)
    ]


def stock_crawl(url, spans):
    from icrawler import Feeder
    from icrawler.builtin import BingImageCrawler

    class LoopbackFeeder(Feeder):
        def feed(self, keyword, **_):
            self.out_queue.put(f"{url}/images/async?q={keyword}&first=0")

    started = time.perf_counter()
    for span in spans:
        with tempfile.TemporaryDirectory() as folder:
            options = {"downloader_threads": 4, "storage": {"root_dir": folder}, "log_level": logging.ERROR}
            BingImageCrawler(LoopbackFeeder, **options).crawl(f'"{span}"', max_num=5)
    return {"seconds": time.perf_counter() - started, "spans": len(spans), "queries": len(spans)}


def fetch(url, texts, scorer):
    import phraselens

    with tempfile.TemporaryDirectory() as store:
        source = phraselens.open_source("bing", store, web=phraselens.WebOptions(url, rate=0))
        started = time.perf_counter()
        report = phraselens.fetch(texts, source, scorers=[scorer])
        assert not report.incomplete
        return {"seconds": time.perf_counter() - started, "spans": len(_all_spans(texts)), "queries": report.queries}


def main(data, scratch):
    import phraselens
    from phraselens.text import segment

    captions, texts = split_flickr(data, scratch)
    phraselens.index(data / "flickr", "flickr", captions=captions, store=scratch)
    texts, collection = texts[:: len(texts) // SENTENCES][:SENTENCES], phraselens.open_source("flickr", scratch)
    spans = _all_spans(texts)
    # The service has hits for a span exactly where the Flickr captions do.
    answers = collection.search([" ".join(segment(span).words) for span in spans], 20)
    catalogue = {span: [f"red-{image[:8]}" for image in hits.images] for span, hits in zip(spans, answers, strict=True)}
    with Service(catalogue, delay=0.1) as service:
        sample = random.Random(0).sample(spans, STOCK_SAMPLE)
        crawl = f"icrawler `crawl()`, on {STOCK_SAMPLE} spans"
        ours = {f"`fetch --scorer {name}`": partial(fetch, service.url, texts, name) for name in ("paper", "fused")}
        rows = race({crawl: partial(stock_crawl, service.url, sample), **ours})
    pace = rows[crawl]["seconds"] / STOCK_SAMPLE
    columns = {
        "Spans a second": lambda row: f"{row['spans'] / row['seconds']:.2f}",
        "Ratio": lambda row: f"{row['spans'] / row['seconds'] * pace:.0f}",
        "Queries": lambda row: row["queries"],
        "Queries a span": lambda row: f"{row['queries'] / row['spans']:.2f}",
        "Seconds a query": lambda row: f"{row['seconds'] / row['queries']:.3f}",
        "Peak memory": peak_memory,
    }
    table(f"Searching the {len(spans):,} spans of {SENTENCES} sentences", rows, columns)
