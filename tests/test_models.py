import json
import os
import shutil
from unittest.mock import Mock

import huggingface_hub.constants
import numpy as np
import platformdirs
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

import phraselens
from helpers import SMALL_MODEL, by_paper, python, run
from phraselens import ModelError, Picture, Runtime, Undecodable, open_embedder, open_labeler
from phraselens_models.backends.devices import resolve
from phraselens_models.backends.folding import fold_batch_norm
from phraselens_models.catalog import tables, wordnet

FP32 = Runtime("cpu", "fp32")


def pictures(folder):
    return [Picture(path.read_bytes()) for path in sorted(folder.iterdir())]


def stock_batch(folder, transform):
    return torch.stack([transform(Image.open(path).convert("RGB")) for path in sorted(folder.iterdir())])


@pytest.fixture
def own_folder(tmp_path, store):
    (folder := tmp_path / "mine").mkdir()
    for path in open_labeler(SMALL_MODEL, store).files:
        shutil.copyfile(path, folder / path.name)
    return folder


@pytest.mark.parametrize("name", ["resnet50.a1_in1k", "mobilenetv3_large_100.ra_in1k"])
def test_labels_are_those_of_the_stock_loop(photos, store, name):
    model = timm.create_model(name, pretrained=True).eval()
    with torch.no_grad():
        batch = stock_batch(photos, timm.data.create_transform(**timm.data.resolve_model_data_config(model)))
        confidence, index = model(batch).softmax(dim=1).max(dim=1)
    labels = list(open_labeler(name, store, runtime=FP32).label(pictures(photos)))
    assert [label.id for label in labels] == [tables.imagenet_ids(1000)[number] for number in index]
    assert [label.confidence for label in labels] == pytest.approx(confidence.tolist(), abs=0.03)
    assert not any(isinstance(module, torch.nn.BatchNorm2d) for module in fold_batch_norm(model, (224, 224)).modules())


def test_folding_leaves_a_model_that_it_would_change():
    class Shortcut(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.convolution, self.norm = torch.nn.Conv2d(3, 3, 1), torch.nn.BatchNorm2d(3)
            self.norm.running_var *= 9

        def forward(self, image):
            return self.norm(features := self.convolution(image)) + features

    model = Shortcut().eval()
    assert fold_batch_norm(model, (8, 8)) is model


def test_a_page_of_text_is_penalised(sample_store):
    result = by_paper("sample", store=sample_store)("printed page", explain=True)
    assert result.spans[0].parts["penalty"] >= 3
    assert phraselens.score([result.concepts[0].labels])[0]["score"] == result.concepts[0].score < 0.01


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_a_label_does_not_depend_on_its_batch(photos, store, precision):
    threads, batch = torch.get_num_threads(), [*pictures(photos)[1:7:2], Picture(b"junk")]
    labeler = open_labeler(SMALL_MODEL, store, runtime=Runtime("cpu", precision))
    *together, junk = labeler.rows(batch)
    assert isinstance(junk, Undecodable)
    assert np.array_equal(together[2], next(labeler.rows(batch[2:3])))
    assert labeler.classes[int(together[1][0])].name == "espresso"
    assert torch.get_num_threads() == threads


def test_embeddings_are_those_of_open_clip(photos, store):
    import open_clip

    embedder = open_embedder("ViT-B-32-quickgelu:openai", store, runtime=FP32)
    model, _, transform = open_clip.create_model_and_transforms(f"hf-hub:{embedder.origin}")
    with torch.no_grad():
        stock = model.eval().encode_image(stock_batch(photos, transform), normalize=True).numpy()
    assert (np.stack(list(embedder.embed(pictures(photos)))) * stock).sum(axis=1).min() > 0.999


def test_zero_shot_labels(photos, tmp_path, store):
    (words := tmp_path / "words.txt").write_text("cat\r\n\r\ncup of coffee\r\nrocket\r\ntext\r\ncat\r\n", "utf-16")
    labeler = open_labeler(f"clip:{words}", store)
    assert [label.name for label in labeler.label(pictures(photos)[::3])] == ["cat", "cup of coffee", "text", "rocket"]
    words.write_text("cat\ndog")
    assert open_labeler(f"clip:{words}", store).fingerprint != labeler.fingerprint


def test_broad_labels(photos, store):
    classes, groups = wordnet.broaden(fine := tables.default_classes())
    broad = {label.name: classes[group].name for label, group in zip(fine, groups, strict=True)}
    assert {broad[name] for name in ("beagle", "pug", "Border collie", "Chihuahua", "boxer")} == {"dog"}
    assert broad["web site"] == "computer"
    assert next(open_labeler(f"{SMALL_MODEL}+broad", store).label(pictures(photos))).name == "feline"


@pytest.mark.parametrize("size", [11821, 21843])
def test_large_heads(own_folder, photos, store, size):
    ids = tables.imagenet_ids(size)
    tensors = load_file(own_folder / "model.safetensors") | {
        "fc.weight": torch.zeros(size, 512),
        "fc.bias": torch.zeros(size),
    }
    tensors["fc.bias"][ids.index("n03720163")] = 20
    save_file(tensors, own_folder / "model.safetensors")
    config = json.loads((own_folder / "config.json").read_text())
    (own_folder / "config.json").write_text(json.dumps(config | {"num_classes": size}))
    labeler = open_labeler(str(own_folder), store)
    assert next(labeler.label(pictures(photos)))[:2] == ("map", "n03720163")
    broad = wordnet.broaden(labeler.classes)[0]
    assert len({label.name for label in broad}) == len(broad)


def test_keys_go_by_content_and_precision(own_folder, store):
    def keys(name, precision="auto"):
        return open_labeler(name, store, runtime=Runtime(precision=precision)).reusable_keys

    hub = keys(SMALL_MODEL)
    assert keys(str(own_folder)) == hub == [keys(SMALL_MODEL, precision)[0] for precision in ("fp32", "bf16", "fp16")]
    assert not set(hub) & {*keys(SMALL_MODEL, "int8"), *keys(f"{SMALL_MODEL}+broad")}
    (own_folder / "config.json").write_text((own_folder / "config.json").read_text().replace("bicubic", "bilinear"))
    assert keys(str(own_folder)) != hub


def test_torchvision_weights(photos, tmp_path, store, monkeypatch):
    """timm's copy of torchvision's checkpoint stands in for the download."""
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    with pytest.raises(ModelError, match="offline"):
        _ = open_labeler("torchvision:resnet18", store, offline=True).files
    (tmp_path / "hub/checkpoints").mkdir(parents=True)
    same = open_labeler("resnet18.tv_in1k", store)
    torch.save(load_file(same.checkpoint), tmp_path / "hub/checkpoints/resnet18-f37072fd.pth")
    assert list(open_labeler("torchvision:resnet18", store).label(pictures(photos))) == list(
        same.label(pictures(photos))
    )


def test_missing_partial_and_pickled_weights_are_errors(own_folder, photos, tmp_path, store):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    def label():
        return list(open_labeler(str(own_folder), store).label(pictures(photos)))

    save_file({"fc.bias": torch.zeros(1000)}, own_folder / "model.safetensors")
    with pytest.raises(ModelError, match="does not hold the weights"):
        label()
    (own_folder / "model.safetensors").unlink()
    with pytest.raises(ModelError, match=r"has no model\.safetensors"):
        label()
    torch.save(Payload(), own_folder / "pytorch_model.bin")
    with pytest.raises(ModelError, match="more than tensors"):
        label()
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("name", "near"), [("resnet50.a1_in1", "resnet50.a1_in1k"), ("torchvision:resnet5", "torchvision:resnet50")]
)
def test_an_unknown_name_suggests_near_ones(store, name, near):
    with pytest.raises(ModelError, match=near):
        _ = open_labeler(name, store).files


def test_a_missing_device_is_an_error_even_when_all_is_stored(sample_store):
    done = run("extract", "tabby cat", "--source", "sample", "--device", "cuda:99", "--store", sample_store, status=2)
    assert "no device cuda:99" in done.stderr


def test_a_stored_run_loads_no_model_and_opens_no_weights(sample_store):
    code = """if True:
        import sys, phraselens
        sys.addaudithook(lambda event, args: event == "open" and ".safetensors" in str(args[0]) and print(args[0]))
        for scorer in ("paper", "clip"):
            extractor = phraselens.Extractor("sample", scorer=scorer, store=sys.argv[1])
            print(extractor("I see my tabby cat now").concepts[0].text)
        print({"timm", "open_clip", "safetensors"} & sys.modules.keys())"""
    assert python(code, sample_store).splitlines() == ["tabby cat"] * 2 + ["set()"]


def test_evening_out_channels_leaves_the_result_as_it_was(store):
    from phraselens_models.backends.equalising import convolutions_of, equalise
    from phraselens_models.backends.vino import compiled, converted

    images, body = torch.rand(2, 3, 64, 64), fold_batch_norm(open_labeler(SMALL_MODEL, store).build().body, (64, 64))
    graph = converted(body, images)
    before = convolutions_of(graph)[3].weight.copy()
    equalise(graph, [images.numpy()])
    assert (convolutions_of(graph)[3].weight != before).any()
    assert torch.allclose(torch.from_numpy(compiled(graph)([images.numpy()])[0]), body(images), atol=1e-3)


def test_int8_keeps_clear_labels_and_is_saved(photos, store, tmp_path, monkeypatch):
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda *_: tmp_path / "cache")
    batch = pictures(photos)[3:6]
    first, second = (open_labeler(SMALL_MODEL, store, runtime=Runtime(precision="int8")) for _ in range(2))
    labels = list(first.label(batch))
    assert {label.name for label in labels} == {"espresso"}
    second.build = None
    assert list(second.label(batch[2:])) == labels[2:]


def test_openvino_runs_the_model_and_never_loads_its_telemetry(photos, tmp_path):
    code = """if True:
        import sys, phraselens
        sys.addaudithook(lambda event, args: event == "socket.connect" and print(args))
        model = phraselens.open_labeler(sys.argv[2], offline=True)
        print(next(phraselens.label(sys.argv[1], model=model)).label.name, type(model.runner.forward).__name__)
        print([name for name in sys.modules if "openvino_telemetry" in name])"""
    _ = open_labeler(SMALL_MODEL).files
    hub = {"HF_HUB_CACHE": huggingface_hub.constants.HF_HUB_CACHE, "XDG_CACHE_HOME": str(tmp_path / "cache")}
    assert python(code, photos / "coffee-0.jpg", SMALL_MODEL, env=hub).split() == ["espresso", "GraphForward", "[]"]


def test_a_model_that_openvino_lacks_a_layer_of_runs_in_torch(photos, store, tmp_path, monkeypatch):
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda *_: tmp_path / "cache")

    class Odd(torch.nn.Module):
        def forward(self, row):
            return torch.from_numpy(row.float().numpy() * 1)  # a trace takes this for a constant

    labeler = open_labeler(SMALL_MODEL, store)
    network = labeler.build()
    network.body = torch.nn.Sequential(network.body, Odd())
    labeler.build = lambda: network
    assert next(labeler.label(pictures(photos)[3:4])).name == "espresso"


def test_an_overflow_is_tried_again_in_fp32_and_nan_is_never_stored(own_folder, photos, store):
    def label(precision):
        runtime = Runtime("cpu", precision, batch_size=1)
        return next(phraselens.label(photos / "coffee-0.jpg", model=str(own_folder), runtime=runtime, store=store))

    tensors = load_file(own_folder / "model.safetensors")
    save_file(tensors | {"bn1.weight": tensors["bn1.weight"] * 1e6}, own_folder / "model.safetensors")
    assert label("fp16").label == label("fp32").label is not None
    save_file(tensors | {"fc.bias": tensors["fc.bias"] * torch.nan}, own_folder / "model.safetensors")
    assert "not finite" in label("fp16").error and store.count("labels") == 2


@pytest.mark.parametrize(
    ("capability", "cause"), [(RuntimeError("The driver is too old. More."), "too old"), ((7, 0), "7.0")]
)
def test_a_card_that_torch_cannot_use(monkeypatch, caplog, capability, cause):
    started = Mock(side_effect=[capability] * 99)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_capability", started)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90a"])
    assert resolve(Runtime("cpu")).device == "cpu" and not started.called
    assert resolve(Runtime()).device == "cpu" and cause in caplog.text and "cu126" in caplog.text
    assert cause in phraselens.info()["unusable_devices"]["cuda:0"]
    with pytest.raises(ModelError, match="cu126"):
        resolve(Runtime("cuda"))
