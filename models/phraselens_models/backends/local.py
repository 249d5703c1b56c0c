"""The runner for a device of this machine."""

from phraselens_models.backends.cpu import CpuRunner
from phraselens_models.backends.gpu import GpuRunner
from phraselens_models.backends.network import Blueprint, Runner
from phraselens_models.errors import ModelUsageError
from phraselens_models.runtime import Runtime


def local_runner(blueprint: Blueprint, runtime: Runtime) -> Runner:
    if runtime.gpu_decode and not runtime.device.startswith("cuda"):
        raise ModelUsageError("--gpu-decode needs a CUDA device to label new images. Leave it out here.")
    return CpuRunner(blueprint, runtime) if runtime.device == "cpu" else GpuRunner(blueprint.build(), runtime)
