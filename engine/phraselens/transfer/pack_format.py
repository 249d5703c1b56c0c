"""The pack format: an uncompressed zip whose `manifest.json` gives the SHA-256 and size of every other member.

    images/SHA256          an image's bytes
    models/NAME/FILE       weights and their config
    searches.jsonl         a web source: [scope, query, depth, exhausted, matches, fetched_at, hits, refusals checked]
    image_names.jsonl      a collection: [name, sha256], in its order
    captions.jsonl         a collection: [image number, [word, ...]], in its order
    vectors.jsonl          a collection that is searched by content: [base64 of little-endian fp16], in its order
    labels.jsonl           [model key, sha256, name, class id, confidence, tied classes, next best], both as JSON
    embeddings.jsonl       [model key, sha256, base64 of little-endian fp16]
    undecodable.jsonl      [decoder version or model, sha256, reason]

The manifest lists the `sources`. The tables of the second are `captions-1.jsonl` and so on.
Earlier formats hold one source, and lack the last fields of searches and of labels.
A collection travels as its captions, not as its index, so a pack does not depend on the index library.
"""

import re
from dataclasses import dataclass

PACK_VERSION = 3
MANIFEST = "manifest.json"
MAX_PACK_BYTES = 1 << 40
MAX_PACK_MEMBERS = 5_000_000
MAX_MANIFEST_BYTES = 1 << 30
MEMBER = re.compile(
    r"images/[0-9a-f]{64}|models/[\w-][\w.-]*/\w[\w.-]*"
    r"|((searches|image_names|captions|vectors)(-\d+)?|labels|embeddings|undecodable)\.jsonl"
)


def table_of(kind: str, source_number: int) -> str:
    return f"{kind}-{source_number}" if source_number else kind


@dataclass(frozen=True)
class PackReport:
    """What a pack holds. `models` are the names that find its weights after unpacking.

    `unfetched` counts the phrases of its text for which the store had no search.
    """

    source: str
    searches: int
    captions: int
    images: int
    labels: int
    embeddings: int
    models: list[str]
    bytes: int
    unfetched: int = 0
