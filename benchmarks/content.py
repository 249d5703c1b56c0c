"""Search by content: which phrases get which pictures, and how fast a million embeddings are searched."""

import hashlib
import shutil
import time
from functools import partial
from pathlib import Path

import numpy as np

import phraselens
from content_data import CONCRETE, Phrases, class_name
from harness import peak_memory, race, table

MILLION = 1_000_000


def _renamed(photos, folder):
    """As a camera names them, and in no order of meaning."""
    folder.mkdir()
    for number, photo in enumerate(sorted(photos, key=lambda path: hashlib.sha256(path.read_bytes()).digest()), 1):
        shutil.copyfile(photo, folder / f"IMG_{number:04}.jpg")
    return folder


def quality(data, scratch):
    phrases, photos = Phrases(data), sorted((data / "imagenet").iterdir())
    others = [path for name in ("flickr", "recipes") for path in sorted((data / name).rglob("*.jpg"))]
    nothing = phrases.function_words(1)[:100] + phrases.abstract(1)[:100]
    things, rows = phrases.nouns(CONCRETE, 1)[:500], {}
    for own, more in ((photos[::4], []), (photos, []), (photos, others)):
        name = f"{len(own) + len(more):,} photos"
        phraselens.index(_renamed(own + more, scratch / name), "measured", replace=True)
        source, asked = phraselens.open_source("measured"), [x for x in own if class_name(x).count(" ") == 1]
        hits = source.search([*map(class_name, asked)], 5)
        is_found = [
            hashlib.sha256(x.read_bytes()).hexdigest() in hit.images for x, hit in zip(asked, hits, strict=True)
        ]
        rows[name] = {
            "Two-word names": len(asked),
            "The right photo is a hit": f"{np.mean(is_found):.1%}",
            "Hits a name": f"{np.mean([len(hit.images) for hit in hits]):.1f}",
            "Function words and abstract phrases with a hit": _share_with_hits(source, nothing),
            "Random things with a hit": _share_with_hits(source, things),
        }
    table("Search by content", rows, {title: lambda row, title=title: row[title] for title in rows[name]})
    passing = source.calibration.can_be_pictured(source.encoder.phrase_vectors(nothing).float().numpy())
    print(f"\nThe gate passes {passing.mean():.1%} of those phrases, which bounds their share at any size.")
    phraselens.remove("measured")


def _share_with_hits(source, phrases):
    return f"{np.mean([bool(hit.images) for hit in source.search(phrases, 5)]):.1%}"


def _like(real, count):
    """Each is a real embedding, moved at random as far as real ones lie apart."""
    chance, mean = np.random.default_rng(0), real.mean(axis=0)
    spread = np.linalg.cholesky(np.cov(real.T) + 1e-7 * np.eye(len(mean))).astype(np.float32)
    for _ in range(count // 10_000):
        noise = chance.standard_normal((10_000, len(mean)), np.float32) @ spread.T
        rows = mean + 0.8 * (real[chance.integers(len(real), size=10_000)] - mean) + 0.6 * noise
        yield from rows / np.linalg.norm(rows, axis=1, keepdims=True)


def searching(folder, queries, exact):
    from phraselens.sources.content.vectors import Vectors

    vectors, queries = Vectors(Path(folder)), np.load(queries)
    if exact:
        vectors._index_bytes = None
    vectors.nearest(queries[:1], 5)
    started = time.perf_counter()
    numbers, _ = vectors.nearest(queries, 5)
    return {"rate": len(queries) / (time.perf_counter() - started), "top": numbers.tolist()}


def speed(data, scratch):
    from phraselens.sources.content.calibration import Calibration
    from phraselens.sources.content.vectors import write_vectors
    from phraselens.workspace import Workspace

    phrases, encoder = Phrases(data), Workspace(phraselens.Store()).query_encoder()
    texts = [*phrases.gold("flickr", 1), *phrases.gold("recipes", 1), *phrases.nouns(CONCRETE, 1)][:1000]
    encoder.phrase_vectors(["a start"])
    started = time.perf_counter()
    np.save(
        queries := scratch / "queries.npy", encoder.phrase_vectors(texts).float().numpy() - Calibration.load().centre
    )
    print(f"\nEmbedding the phrases ran at {len(texts) / (time.perf_counter() - started):,.0f} a second.")
    real = np.stack(
        [x.embedding for x in phraselens.embed(*(data / name for name in ("flickr", "recipes", "imagenet")))]
    )
    write_vectors(scratch, _like(real, MILLION))
    rows = race(
        {"Exact": partial(searching, scratch, queries, True), "FAISS": partial(searching, scratch, queries, False)}
    )

    def recall(row):
        return f"{np.mean([len({*a} & {*b}) / 5 for a, b in zip(row['top'], rows['Exact']['top'], strict=True)]):.1%}"

    columns = {"Phrases a second": lambda row: f"{row['rate']:,.0f}", "Of the exact top five": recall}
    table("A million embeddings", rows, columns | {"Peak memory": peak_memory})
