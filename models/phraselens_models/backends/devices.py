"""Which devices exist, and the precision that suits each."""

from dataclasses import replace

import torch

from phraselens_models.runtime import Precision, Runtime
from phraselens_models.types import ModelUsageError

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16, "int8": torch.float32}


def available_devices() -> dict[str, str]:
    """Device names as `--device` takes them, best first, each with a description."""
    devices = {f"cuda:{index}": torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())}
    if torch.backends.mps.is_available():
        devices["mps"] = "Apple GPU"
    return devices | {"cpu": str(torch.cpu.get_capabilities().get("cpu_name", "processor"))}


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
    devices = available_devices()
    device = "cuda:0" if runtime.device == "cuda" else runtime.device
    if device == "auto":
        device = "cpu" if runtime.precision == "int8" else next(iter(devices))
    if device not in devices:
        raise ModelUsageError(f"This machine has no device {runtime.device}. Use one of: {', '.join(devices)}.")
    if runtime.precision == "int8" and device != "cpu":
        raise ModelUsageError("int8 runs on the CPU only. Use --device cpu, or another precision.")
    precision = best_precision(device) if runtime.precision == "auto" else runtime.precision
    return replace(runtime, device=device, precision=precision)
