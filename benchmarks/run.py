"""The one benchmark command. It prints the tables of docs/benchmarks.md.

Usage: python benchmarks/run.py DATA [SUITE]...   (all suites by default; $PHRASELENS_STORE keeps labels between runs)
"""

import importlib
import sys
import tempfile
from pathlib import Path

from harness import ROOT

SUITES = {
    "label": "labelling.label",
    "embed": "labelling.embed",
    "precision": "precisions.main",
    "extract": "extraction.stored",
    "scale": "scaling.main",
    "start": "released.start",
    "release": "last_release.main",
    "growth": "growth.main",
    "tagging": "growth.tagging",
    "web": "web_search.main",
    "everyday": "things.everyday",
    "names": "things.names",
    "nouns": "things.nouns",
    "terms": "things.terms",
    "text": "quality.text",
    "pictures": "quality.pictures",
    "content": "content.quality",
    "vectors": "content.speed",
    "zim": "wikipedia.main",
    "fit": "quality.fit",
    "sentences": "sentences.main",
    "memory": "sentences.memory",
    "watson": "leaderboard.main",
    "successor": "leaderboard.successor",
    "sizes": "sizes.main",
}

if __name__ == "__main__":
    sys.path += [str(ROOT / "tests"), str(ROOT / "scripts")]
    if len(sys.argv) < 2 or not SUITES.keys() >= set(sys.argv[2:]):
        sys.exit(f"{__doc__}Suites: {', '.join(SUITES)}")
    for suite in sys.argv[2:] or SUITES:
        module, function = SUITES[suite].split(".")
        with tempfile.TemporaryDirectory() as scratch:
            getattr(importlib.import_module(module), function)(Path(sys.argv[1]).resolve(), Path(scratch))
