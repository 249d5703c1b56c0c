"""Version 0.1.0, from this clone's history, as a contender. It needs tantivy."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from harness import ROOT, race, table

COMMIT = "b139bc3"


def checked_out(scratch, commit):
    (folder := scratch / commit).mkdir()
    archive = subprocess.run(["git", "-C", ROOT, "archive", commit], check=True, capture_output=True).stdout
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    subprocess.run([sys.executable, "-m", "compileall", "-q", folder], check=True)
    return folder


def environment_of(checkout):
    return os.environ | {"PYTHONPATH": os.pathsep.join(f"{checkout}/{part}" for part in ("engine", "models"))}


def timed_in(checkout, *arguments):
    command = [sys.executable, "-m", "phraselens", *map(str, arguments)]
    started = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, env=environment_of(checkout))
    return {"seconds": time.perf_counter() - started}


def one_sentence(checkout, store, is_stored, *options):
    """Without `is_stored`, on a copy of a store that has the index and no label."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["cp", "-a", f"{store}/.", folder], check=True)
        sentence = "A tabby cat sleeps next to my coffee cup."
        return timed_in(checkout, "extract", sentence, "--store", store if is_stored else folder, *options)


def start(data, scratch):
    paper, contenders = ("--source", "sample", "--scorer", "paper"), {}
    for version, checkout in (("0.1.0", checked_out(scratch, COMMIT)), ("now", ROOT)):
        bare, full = Path(scratch, f"bare-{version}"), Path(scratch, f"full-{version}")
        timed_in(checkout, "extract", "purple rain", *paper, "--store", bare)
        timed_in(checkout, "label", "--source", "sample", "--store", full)
        timed_in(checkout, "label", data / "imagenet/n01440764_tench.JPEG", "--store", bare)  # hashes the weights
        contenders[f"{version}, images to label"] = partial(one_sentence, checkout, bare, False, *paper)
        contenders[f"{version}, labels stored"] = partial(one_sentence, checkout, full, True, *paper)
    one_sentence(ROOT, full, True)
    contenders["now, the default scorer with no source"] = partial(one_sentence, ROOT, full, True)
    contenders["`import torch` alone"] = partial(importing_torch)
    table("One sentence", race(contenders), {"Seconds": lambda row: f"{row['seconds']:.2f}"})


def importing_torch():
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", "import os, torch; os._exit(0)"], check=True)
    return {"seconds": time.perf_counter() - started}
