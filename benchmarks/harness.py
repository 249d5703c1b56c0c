"""Races: each contender in its own process, interleaved, the median of five."""

import importlib
import json
import os
import statistics
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

ROUNDS = int(os.environ.get("BENCHMARK_ROUNDS", 5))
ROOT = Path(__file__).parents[1]


def in_own_process(contender: partial) -> dict:
    """Call a module-level function in a new interpreter. Adds the peak memory of its largest process."""
    function = contender.func
    call = json.dumps([Path(function.__code__.co_filename).stem, function.__name__, contender.args], default=str)
    done = subprocess.run([sys.executable, __file__, call], stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def race(contenders: dict[str, partial]) -> dict[str, dict]:
    """Each contender's median of every number that it returns, and its last of everything else."""
    runs: dict[str, list[dict]] = {name: [] for name in contenders}
    for _ in range(ROUNDS):
        for name, contender in contenders.items():
            runs[name].append(in_own_process(contender))
    return {
        name: {
            key: statistics.median(run[key] for run in own) if isinstance(value, int | float) else value
            for key, value in own[-1].items()
        }
        for name, own in runs.items()
    }


def table(title: str, rows: dict[str, dict], columns: dict[str, Callable[[dict], object]]) -> None:
    print(f"\n### {title}\n\n| | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for name, row in rows.items():
        print(f"| {name} | {' | '.join(str(column(row)) for column in columns.values())} |", flush=True)


def peak_memory(row: dict) -> str:
    return f"{row['peak_mb']:,.0f} MB"


def _peak_mb() -> float:
    import resource

    # A process's own ru_maxrss starts from its parent's, so ask the kernel for this one's alone.
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return max(int(status["VmHWM"].split()[0]), resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss) / 1024


if __name__ == "__main__":
    sys.path += [str(ROOT / "tests"), str(ROOT / "scripts")]
    module, name, arguments = json.loads(sys.argv[1])
    result = getattr(importlib.import_module(module), name)(*arguments)
    print(json.dumps(result | {"peak_mb": _peak_mb()}))
