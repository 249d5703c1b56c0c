"""OpenVINO, loaded without its telemetry, and the conversion of a torch module to it."""

import sys
from typing import Any

import torch
from torch import Tensor, nn

from phraselens_models.quiet import quiet

# Its import reports home through this package. Without it, it takes a stub that sends nothing.
_TELEMETRY = "openvino_telemetry"
_before = sys.modules.get(_TELEMETRY)
sys.modules[_TELEMETRY] = None  # type: ignore[assignment]
try:
    import openvino as ov
    import openvino.opset13 as ops
finally:
    del sys.modules[_TELEMETRY]
    sys.modules.update({_TELEMETRY: _before} if _before else {})

__all__ = ["compiled", "converted", "ops", "ov"]
Graph = Any


def converted(module: nn.Module, example: Tensor) -> Graph:
    """For inputs of just this shape. `convert_model` would report home if the user had imported OpenVINO first."""
    from openvino.frontend import FrontEndManager
    from openvino.frontend.pytorch.ts_decoder import TorchScriptPythonDecoder
    from openvino.passes import ConstantFolding

    with quiet(), torch.no_grad():
        decoder = TorchScriptPythonDecoder(module.eval(), example_input=(example,), shared_memory=False)
        frontend = FrontEndManager().load_by_framework("pytorch")
        graph = frontend.convert(frontend.load(decoder))
    [given] = graph.get_parameters()
    given.set_partial_shape(ov.PartialShape(list(example.shape)))
    given.set_element_type(ov.Type(example.numpy().dtype))
    graph.validate_nodes_and_infer_types()
    passes = ov.passes.Manager()
    passes.register_pass(ConstantFolding())
    passes.run_passes(graph)
    return graph


def compiled(graph: Graph, precision: str = "f32", streams: int = 1) -> Any:
    """Each stream takes one core."""
    options = {"NUM_STREAMS": streams, "INFERENCE_NUM_THREADS": streams, "ENABLE_CPU_PINNING": False}
    numbers = {"INFERENCE_PRECISION_HINT": precision, "DYNAMIC_QUANTIZATION_GROUP_SIZE": 128}
    return ov.Core().compile_model(graph, "CPU", options | numbers | {"ENABLE_HYPER_THREADING": True})
