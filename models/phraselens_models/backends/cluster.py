"""The same runners, spread over a Ray cluster as actors that live for the run."""

import hashlib
import logging
import os
import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from phraselens_models.backends.devices import best_precision
from phraselens_models.backends.local import local_runner
from phraselens_models.backends.network import Blueprint, Row, Runner
from phraselens_models.errors import ModelError, ModelUsageError
from phraselens_models.images.preprocessing import Encoded
from phraselens_models.runtime import Runtime
from phraselens_models.streams import batched

log = logging.getLogger("phraselens.models")
_PATIENCE_SECONDS = 30.0
_BLOCK_A_CORE, _GPU_BLOCK = 32, 1024
_BLOCKS_A_WORKER, _RESTARTS = 3, 5


def _connected(address: str) -> Any:
    if address == "local":  # Ray would start a head node, which probes cloud metadata addresses
        raise ModelUsageError("--ray takes the address of a running cluster, or auto.")
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        import ray
    except ImportError:
        raise ModelUsageError("--ray needs the extra: pip install '.[ray]' in the phraselens folder.") from None
    if not ray.is_initialized():
        try:
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except (ConnectionError, ValueError) as error:
            raise ModelError(f"No Ray cluster answers at {address}. Start one with `ray start --head`.") from error
    return ray


def resolve_on_cluster(runtime: Runtime) -> Runtime:
    """One device type and one precision for the whole cluster, whatever this machine has."""
    if runtime.precision == "int8" or runtime.device not in ("auto", "cpu", "cuda"):
        raise ModelUsageError("--ray takes --device auto, cpu or cuda, and any precision but int8.")
    ray = _connected(str(runtime.ray))
    has_gpus = ray.cluster_resources().get("GPU", 0) >= 1
    if runtime.device == "cuda" and not has_gpus:
        raise ModelUsageError(f"The Ray cluster at {runtime.ray} has no GPU. Use --device cpu.")
    device = "cuda:0" if has_gpus and runtime.device != "cpu" else "cpu"
    if runtime.precision != "auto":
        return replace(runtime, device=device)
    # The task asks for no core, since the workers of an earlier model may hold them all.
    precision = ray.remote(num_cpus=0)(best_precision).remote(device)
    _wait_for_any(ray, [precision], "a node to name its precision")
    return replace(runtime, device=device, precision=ray.get(precision))


def _wait_for_any(ray: Any, tasks: list[Any], purpose: str) -> None:
    """Block until one of the tasks is done. Ray queues work silently, so a long wait is logged."""
    started = time.monotonic()
    while not ray.wait(tasks, timeout=_PATIENCE_SECONDS, fetch_local=False)[0]:
        seconds = time.monotonic() - started
        log.warning("Waited %.0f s for %s. `ray status` shows what holds the cluster.", seconds, purpose)


class _File(NamedTuple):
    path: str
    sha256: str

    def read(self) -> bytes | None:
        """None unless this machine has those very bytes there."""
        with suppress(OSError):
            if hashlib.sha256(data := Path(self.path).read_bytes()).hexdigest() == self.sha256:
                return data
        return None


class _Model(NamedTuple):
    """`network` is a reference, which a worker follows only if it must build the model."""

    network: Any
    blueprint: Blueprint
    runtime: Runtime


class _Worker:
    def __init__(self) -> None:
        self.runners: dict[tuple[str, Runtime], Runner] = {}

    def is_up(self) -> None:
        pass

    def run(self, model: _Model, images: list[bytes | _File]) -> list[Row] | None:
        """None if it cannot read one of the files."""
        import ray

        if None in (read := [image.read() if isinstance(image, _File) else image for image in images]):
            return None
        if (name := (model.blueprint.key, model.runtime)) not in self.runners:
            blueprint = model.blueprint._replace(build=lambda: ray.get(model.network))
            self.runners[name] = local_runner(blueprint, model.runtime)
        return list(self.runners[name].run(read))  # type: ignore[arg-type]


class ClusterRunner:
    """Weights travel through Ray. So do images, but only to a worker that cannot read their files."""

    def __init__(self, blueprint: Blueprint, runtime: Runtime) -> None:
        self.ray, place = _connected(str(runtime.ray)), (runtime.ray, runtime.device, runtime.workers)
        self.pool = _pools.get(place) or _pools.setdefault(place, _Pool(self.ray, runtime))
        on_worker = replace(runtime, ray=None, workers=self.pool.cores)
        self.model = _Model(self.ray.put(blueprint.build()), blueprint._replace(build=None), on_worker)  # type: ignore[arg-type]
        self.block_size = _GPU_BLOCK if self.pool.gpus else _BLOCK_A_CORE * self.pool.cores

    def run(self, images: Iterable[bytes]) -> Iterator[Row]:
        pending = deque[tuple[Any, list[bytes], Any]]()
        try:
            for block in batched(images, self.block_size):
                worker = self.pool.least_busy()
                pending.append((worker, block, self._send(worker, block)))
                while len(pending) >= _BLOCKS_A_WORKER * len(self.pool.workers):
                    yield from self._rows(*pending.popleft())
            while pending:
                yield from self._rows(*pending.popleft())
        except self.ray.exceptions.RayError as error:
            cause = str(error).strip().rpartition("\n")[2]
            raise ModelError(f"A Ray worker failed ({cause}). Run the command again; finished work is kept.") from error

    def _send(self, worker: Any, block: list[bytes]) -> Any:
        images = block if worker in self.pool.without_files else [*map(_by_reference, block)]
        self.pool.unfinished[answer := worker.run.remote(self.model, images)] = worker
        return answer

    def _rows(self, worker: Any, block: list[bytes], answer: Any) -> list[Row]:
        if (rows := self._result_of(answer)) is None:
            self.pool.without_files.add(worker)
            rows = self._result_of(self._send(worker, block))
        return rows

    def _result_of(self, answer: Any) -> Any:
        _wait_for_any(self.ray, [answer], "a Ray worker to answer")
        return self.ray.get(answer)


def _by_reference(image: bytes) -> bytes | _File:
    is_file = isinstance(image, Encoded) and image.path
    return _File(os.path.abspath(image.path), image.sha256) if is_file else image  # type: ignore[attr-defined]  # noqa: PTH100


class _Pool:
    """The workers, which all the models of a run share. Their number doubles while all are busy."""

    def __init__(self, ray: Any, runtime: Runtime) -> None:
        self.ray, self.runtime = ray, runtime
        self.most, self.cores, self.gpus = self._share_out()
        self.workers: list[Any] = []
        self.without_files: set[Any] = set()
        self.unfinished: dict[Any, Any] = {}
        self._starting: dict[Any, Any] = {}  # they get no work yet, since other jobs may hold their place

    def least_busy(self) -> Any:
        for answer in self._done(self.unfinished):
            del self.unfinished[answer]
        loads = Counter(self.unfinished.values())
        if not self._starting and all(loads[worker] for worker in self.workers):
            restarts = {"max_restarts": _RESTARTS, "max_task_retries": _RESTARTS}
            kind = self.ray.remote(num_cpus=self.cores, num_gpus=self.gpus, **restarts)(_Worker)
            more = [kind.remote() for _ in range(min(len(self.workers) + 2, self.most - len(self.workers)))]
            self._starting = {worker.is_up.remote(): worker for worker in more}
        if not self.workers:
            _wait_for_any(self.ray, [*self._starting], "a Ray worker to start")
        self.workers += map(self._starting.pop, self._done(self._starting))
        return min(self.workers, key=loads.__getitem__)

    def _done(self, answers: dict[Any, Any]) -> list[Any]:
        return self.ray.wait([*answers], num_returns=len(answers), timeout=0)[0] if answers else []

    def _share_out(self) -> tuple[int, int, int]:
        """How many actors to run, and the cores and GPUs that each takes."""
        nodes = [node["Resources"] for node in self.ray.nodes() if node["Alive"]]
        if self.runtime.device == "cpu":
            cores = self._cores_that_fit(nodes, default=1)
            return max(1, sum(int(node.get("CPU", 0)) // cores for node in nodes)), cores, 0
        nodes = [node for node in nodes if node.get("GPU")]
        cores_a_gpu = min(int(node.get("CPU", 0) // node["GPU"]) for node in nodes)
        cores = self._cores_that_fit(nodes, default=max(1, cores_a_gpu))
        return sum(int(node["GPU"]) for node in nodes), cores, 1

    def _cores_that_fit(self, nodes: list[dict[str, float]], default: int) -> int:
        """Ray would wait for ever for a node that is large enough."""
        largest = max(int(node.get("CPU", 0)) for node in nodes)
        if self.runtime.workers and self.runtime.workers > largest:
            raise ModelUsageError(
                f"--workers {self.runtime.workers} gives each Ray worker that many cores, "
                f"but the largest usable node has {largest}. Lower --workers, or leave it out."
            )
        return self.runtime.workers or default


_pools = WeakValueDictionary[tuple[object, ...], _Pool]()
