"""The same runners, spread over a Ray cluster with Ray Data."""

import logging
import os
import pickle
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from phraselens_models.backends.devices import best_precision
from phraselens_models.backends.local import local_runner
from phraselens_models.backends.network import Network, Row
from phraselens_models.runtime import Runtime
from phraselens_models.types import ModelError, ModelUsageError

# Ray Data starts its actors anew for each dataset, so a window must be worth a model's start-up.
_WINDOW_BYTES = 2 << 30
_WINDOW_IMAGES = 100_000
_BLOCK_IMAGES = {"cpu": 32, "cuda:0": 1024}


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
    return replace(runtime, device=device, precision=ray.get(ray.remote(best_precision).remote(device)))


class _Worker:
    def __init__(self, network: Any, runtime: Runtime) -> None:
        import ray

        self.runner = local_runner(ray.get(network), runtime)

    def __call__(self, block: Any) -> dict[str, np.ndarray]:
        rows = [pickle.dumps(row) for row in self.runner.run(block["image"].to_pylist())]
        return {"place": block["place"].to_numpy(), "row": np.array(rows, dtype=object)}


class ClusterRunner:
    """Weights and images travel through Ray, so workers need neither the files nor a network."""

    def __init__(self, network: Network, runtime: Runtime) -> None:
        self.ray = _connected(str(runtime.ray))
        self.network, self.runtime = self.ray.put(network), runtime
        context = self.ray.data.DataContext.get_current()
        context.enable_progress_bars = False
        context.execution_options.preserve_order = True
        logging.getLogger("ray.data").setLevel(logging.ERROR)

    def run(self, images: Iterable[bytes]) -> Iterator[Row]:
        window, size = [], 0
        for image in images:
            window.append(image)
            size += len(image)
            if size >= _WINDOW_BYTES or len(window) >= _WINDOW_IMAGES:
                yield from self._run_window(window)
                window, size = [], 0
        if window:
            yield from self._run_window(window)

    def _run_window(self, images: list[bytes]) -> Iterator[Row]:
        import pyarrow as pa

        step = _BLOCK_IMAGES[self.runtime.device]
        places = [range(start, min(start + step, len(images))) for start in range(0, len(images), step)]
        blocks = [
            self.ray.put(pa.table({"place": run, "image": pa.array(images[run.start : run.stop], pa.large_binary())}))
            for run in places
        ]
        actors, cores, gpus = self._share_out()
        dataset = self.ray.data.from_arrow_refs(blocks).map_batches(
            _Worker,
            fn_constructor_args=(self.network, replace(self.runtime, ray=None, workers=cores)),
            compute=self.ray.data.ActorPoolStrategy(size=min(actors, len(blocks))),
            batch_size=None,
            batch_format="pyarrow",
            num_cpus=cores,
            num_gpus=gpus,
        )
        for place, result in enumerate(dataset.iter_rows()):
            if result["place"] != place:
                raise ModelError("Ray returned results out of order. Run the command again.")
            yield pickle.loads(result["row"])

    def _share_out(self) -> tuple[int, int, int]:
        """How many actors to run, and the cores and GPUs that each takes."""
        nodes = [node["Resources"] for node in self.ray.nodes() if node["Alive"]]
        if self.runtime.device == "cpu":
            cores = self.runtime.workers or 1
            return max(1, sum(int(node.get("CPU", 0)) // cores for node in nodes)), cores, 0
        nodes = [node for node in nodes if node.get("GPU")]
        cores = self.runtime.workers or max(1, min(int(node.get("CPU", 0) // node["GPU"]) for node in nodes))
        return sum(int(node["GPU"]) for node in nodes), cores, 1
