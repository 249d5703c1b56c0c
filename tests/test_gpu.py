"""The GPU runner, which needs `models/` alone. Its logic also runs on the CPU, where the CUDA calls are skipped."""

import io
import os

import numpy as np
import pytest
import timm
import torch
from PIL import Image

from phraselens_models import Runtime, Undecodable
from phraselens_models.backends import gpu_decoding
from phraselens_models.backends.folding import fold_batch_norm
from phraselens_models.backends.gpu import GpuRunner
from phraselens_models.backends.pointwise import replace_pointwise_convolutions
from phraselens_models.backends.text_layers import ClipLayers
from phraselens_models.backends.tuning import tuned
from phraselens_models.catalog.classifiers import open_classifier

NEEDS_CUDA = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")]
DEVICES = [("cpu", "fp32"), *(pytest.param("cuda:0", precision, marks=NEEDS_CUDA) for precision in ("fp16", "bf16"))]


def network():
    """Gives the body's features, which show a wrong pixel better than a label does."""
    built = open_classifier(os.environ.get("GPU_TEST_MODEL", "resnet18.a1_in1k")).build()
    built.head = torch.nn.Identity()
    return built


def encoded(seed, size, form="JPEG", mode="RGB", **options):
    cells = np.random.default_rng(seed).integers(0, 256, (3 + seed % 9, 5, 3), np.uint8)
    buffer = io.BytesIO()
    Image.fromarray(cells).resize(size, Image.Resampling.BICUBIC).convert(mode).save(buffer, form, **options)
    return buffer.getvalue()


@pytest.fixture(scope="module")
def images():
    plain = [encoded(seed, [(400, 300), (300, 400), (250, 250)][seed % 3]) for seed in range(14)]
    special = [
        encoded(20, (400, 300), "PNG"),
        encoded(21, (400, 300), mode="CMYK"),
        encoded(22, (400, 300), progressive=True),
    ]
    return [*plain[:5], b"junk", *special, plain[0][:2000], *plain[5:]]


@pytest.fixture(scope="module")
def expected(images):
    built = network()
    forward, pixels = tuned(built, Runtime("cpu", "fp32")), map(built.preprocessing.pixels, images)
    return [x if isinstance(x, Undecodable) else forward(torch.tensor(x)[None])[0].numpy() for x in pixels]


def assert_close(rows, expected):
    for row, reference in zip(rows, expected, strict=True):
        if isinstance(reference, Undecodable):
            assert row == reference
        else:
            assert np.linalg.norm(row - reference) < 0.2 * np.linalg.norm(reference)


@pytest.mark.parametrize("gpu_decode", [False, True])
@pytest.mark.parametrize(("device", "precision"), DEVICES)
def test_rows_match_the_cpus_in_order(images, expected, device, precision, gpu_decode):
    assert_close(GpuRunner(network(), Runtime(device, precision, 8, gpu_decode=gpu_decode)).run(images), expected)


@pytest.mark.parametrize(("device", "precision"), DEVICES[1:2])
def test_compiled_with_cuda_graphs(images, expected, device, precision):
    assert_close(GpuRunner(network(), Runtime(device, precision, 4, compile=True)).run(images), expected)


@pytest.mark.parametrize(
    "error", [torch.OutOfMemoryError(), RuntimeError("MPS backend out of memory (MPS allocated: 9 GB)")]
)
@pytest.mark.parametrize(("device", "precision"), DEVICES[:2])
def test_running_out_of_memory_halves_the_batch(images, expected, device, precision, error):
    def small_card(module, inputs):
        if len(inputs[0]) > 4:
            raise error

    cramped = network()
    cramped.body.register_forward_pre_hook(small_card)
    runner = GpuRunner(cramped, Runtime(device, precision, 16))
    assert_close(runner.run(images), expected)
    assert runner.batch_size == 4


def test_only_plain_jpeg_files_go_to_the_gpus_decoder(images):
    assert [gpu_decoding.suits(data) for data in images[4:11]] == [True, *[False] * 5, True]


def test_a_decoder_that_runs_out_of_memory_halves_the_batch(images, expected, monkeypatch):
    def cramped(files, decode=gpu_decoding._decoder(), **options):  # noqa: B008 (the real one)
        if len(files) > 4:
            raise RuntimeError("Failed to decode batch: 5")
        return decode(files, **options)

    monkeypatch.setattr(gpu_decoding, "_decoder", lambda: cramped)
    runner = GpuRunner(network(), Runtime("cpu", "fp32", 16, gpu_decode=True))
    assert_close(runner.run(images), expected)
    assert runner.batch_size == 4


def test_compiling_freezes_the_weights(monkeypatch):
    inputs, compile_graph = [], torch.compile

    def backend(graph, examples):
        inputs.append(len(examples))
        return graph

    monkeypatch.setattr(torch, "compile", lambda forward, **_: compile_graph(forward, backend=backend))
    with torch.inference_mode():
        tuned(network(), Runtime("cpu", "fp32", compile=True))(torch.zeros(1, 64, 64, 3, dtype=torch.uint8))
    assert inputs and max(inputs) <= 3


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda:0", marks=NEEDS_CUDA)])
def test_text_layers_match_torchs_own(device):
    torch.manual_seed(0)
    block = torch.nn.TransformerEncoderLayer(64, 4, 128, 0.0, "gelu", batch_first=True, norm_first=True)
    names = {"self_attn": "attn", "linear1": "mlp.c_fc", "linear2": "mlp.c_proj", "norm1": "ln_1", "norm2": "ln_2"}
    parts = ((*name.split(".", 1), tensor) for name, tensor in block.state_dict().items())
    tensors = {f"transformer.resblocks.0.{names[part]}.{rest}": tensor for part, rest, tensor in parts}
    tables = {"token_embedding.weight": torch.randn(9, 64), "positional_embedding": torch.randn(3, 64)}
    states = tables["token_embedding.weight"][[1, 5, 2]] + tables["positional_embedding"]
    expected = torch.nn.functional.layer_norm(block(states[None])[0, -1], [64])
    layers = ClipLayers(tensors | tables, 1, 4, False, torch.float32, device)
    assert torch.allclose(layers([(1, 5), (1, 5, 2)])[1], expected, atol=1e-4)


@pytest.mark.parametrize("name", ["resnet50", "mobilenetv3_large_100", "convnext_atto", "regnety_002", "repvgg_a0"])
def test_pointwise_convolutions_give_the_same_as_matrix_products(name):
    torch.manual_seed(0)
    model = fold_batch_norm(timm.create_model(name, num_classes=0).eval().requires_grad_(False), (64, 64))
    images = torch.randn(2, 3, 64, 64)
    expected, convolutions = model(images), count_convolutions(model)
    replace_pointwise_convolutions(model)
    assert count_convolutions(model) < convolutions
    assert torch.allclose(model(images), expected, rtol=1e-3, atol=1e-4 * expected.abs().max())


def count_convolutions(model):
    return sum(isinstance(module, torch.nn.Conv2d) for module in model.modules())
