"""Which devices exist, and the precision that suits each."""

import logging
import re
import warnings
from dataclasses import replace

import torch

from phraselens_models.errors import ModelUsageError
from phraselens_models.runtime import Precision, Runtime

log = logging.getLogger("phraselens.models")
_OLDER_BUILD = "install the CUDA 12.6 build of torch and torchvision (cu126 on pytorch.org)"
_OUT_OF_MEMORY = re.compile(r"out of memory|ALLOC_FAILED|Failed to .*: 5$", re.IGNORECASE | re.MULTILINE)
DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def available_devices() -> dict[str, str]:
    """Device names as `--device` takes them, best first, each with a description. This starts CUDA."""
    names = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    devices = {name: torch.cuda.get_device_name(name) for name in names if not cuda_problem(name)}
    if torch.backends.mps.is_available():
        devices["mps"] = "Apple GPU"
    return devices | {"cpu": str(torch.cpu.get_capabilities().get("cpu_name", "processor"))}


def unusable_devices() -> dict[str, str]:
    names = (f"cuda:{index}" for index in range(torch.cuda.device_count()))  # counted by NVML, without CUDA
    return {name: problem for name in names if (problem := cuda_problem(name))}


def cuda_problem(device: str) -> str | None:
    """Why this build of torch cannot run on a card that the driver lists, and which build could."""
    try:
        with warnings.catch_warnings(action="ignore"):
            major, minor = torch.cuda.get_device_capability(device)
            built_for = [int(digits) for arch in torch.cuda.get_arch_list() for digits in re.findall(r"_(\d+)", arch)]
    except (RuntimeError, AssertionError, torch.cuda.DeferredCudaCallError) as error:
        cause = str(error).strip().partition("\n")[0].partition(". ")[0]
        return f"CUDA cannot start ({cause}). If the driver is older than CUDA {torch.version.cuda}, {_OLDER_BUILD}"
    if torch.version.hip or 10 * major + minor >= min(built_for, default=0):
        return None
    return f"this torch has no code for its compute capability, {major}.{minor}. For a V100 or a P100, {_OLDER_BUILD}"


def is_out_of_memory(error: RuntimeError) -> bool:
    """Only CUDA's caching allocator raises `OutOfMemoryError`. MPS, nvJPEG, cuDNN and cuBLAS tell it in the text.

    5 is the status NVJPEG_STATUS_ALLOCATOR_FAILURE.
    """
    return isinstance(error, torch.OutOfMemoryError) or bool(_OUT_OF_MEMORY.search(str(error)))


def int8_bits() -> int:
    """Without VNNI, x86 adds pairs of 8-bit products in 16 bits, which only 7-bit weights cannot overflow."""
    return 7 if cpu_has("avx2") and not cpu_has("avx512_vnni", "avx_vnni", "amx_int8") else 8


def cpu_has(*features: str) -> bool:
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(feature) for feature in features)


def best_precision(device: str) -> Precision:
    if device != "cpu":
        return "fp16"
    return "bf16" if cpu_has("avx512_bf16", "amx_bf16") else "fp32"


def resolve(runtime: Runtime) -> Runtime:
    """The same options with `auto` replaced. A device that is missing is an error, never a fallback."""
    device = "cuda:0" if runtime.device == "cuda" else runtime.device
    if device == "auto":
        device = "cpu" if runtime.precision == "int8" else _best_device()
    if device != "cpu" and device not in (devices := available_devices()):
        if problem := unusable_devices().get(device):
            raise ModelUsageError(f"{device} is unusable: {problem}. Or use --device cpu.")
        raise ModelUsageError(f"This machine has no device {runtime.device}. Use one of: {', '.join(devices)}.")
    if runtime.precision == "int8" and device != "cpu":
        raise ModelUsageError("int8 runs on the CPU only. Use --device cpu, or another precision.")
    precision = best_precision(device) if runtime.precision == "auto" else runtime.precision
    return replace(runtime, device=device, precision=precision)


def text_device(runtime: Runtime | None) -> str:
    """A GPU that was named. Starting one takes longer than most texts do, so `auto` keeps them on the CPU."""
    if not runtime or runtime.ray or runtime.device in ("auto", "cpu"):
        return "cpu"
    return resolve(runtime).device


def text_dtype(runtime: Runtime | None) -> torch.dtype:
    is_allowed = not runtime or runtime.precision != "fp32"
    is_native = best_precision(text_device(runtime)) == "bf16"
    return torch.bfloat16 if is_allowed and is_native else torch.float32


def _best_device() -> str:
    best = next(iter(available_devices()))
    if best == "cpu" and (unusable := unusable_devices()):
        log.warning("%s is unusable, so this runs on the CPU: %s.", *next(iter(unusable.items())))
    return best
