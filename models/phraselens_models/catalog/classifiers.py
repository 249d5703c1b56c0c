"""Image classifiers from timm, torchvision or a folder of weights."""

from __future__ import annotations

import difflib
import json
from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import astuple
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from phraselens_models.catalog import tables, wordnet
from phraselens_models.catalog.base import NeuralLabeler
from phraselens_models.catalog.weights import Shelf, load_into, read_tensors
from phraselens_models.errors import ModelError, ModelUsageError
from phraselens_models.images.preprocessing import Preprocessing
from phraselens_models.runtime import Runtime
from phraselens_models.types import Label

if TYPE_CHECKING:
    from torch import nn

    from phraselens_models.backends.network import Network

BROAD = "+broad"
_CONFIG = ["config.json"]
_CHECKPOINTS = ["model.safetensors", "pytorch_model.bin"]


def open_classifier(name: str, runtime: Runtime | None = None, shelf: Shelf | None = None) -> Classifier:
    """`name` is a timm model, `torchvision:NAME` or a folder, with `+broad` after it for broad labels."""
    kind = TorchvisionClassifier if name.startswith("torchvision:") else TimmClassifier
    return kind(name, name.removesuffix(BROAD), runtime, shelf)


class Classifier(NeuralLabeler):
    @property
    @abstractmethod
    def checkpoint(self) -> Path: ...

    @property
    @abstractmethod
    def architecture(self) -> dict[str, Any]:
        """The arguments that create the untrained model."""

    @property
    @abstractmethod
    def outputs(self) -> list[Label]:
        """The class of each of the model's own outputs."""

    @abstractmethod
    def create(self) -> nn.Module: ...

    @cached_property
    def _classes_and_groups(self) -> tuple[list[Label], list[int] | None]:
        return wordnet.broaden(self.outputs) if self.name.endswith(BROAD) else (self.outputs, None)

    @property
    def classes(self) -> list[Label]:
        return self._classes_and_groups[0]

    def identity(self) -> list[object]:
        weights, (classes, groups) = self.shelf.digest(self.checkpoint), self._classes_and_groups
        named = [(label.name, label.id, 1.0, ()) for label in classes]  # as stored keys have them
        return [weights, self.architecture, astuple(self.preprocessing), [named, groups]]

    def build(self) -> Network:
        from torch import nn

        from phraselens_models.backends.network import Network
        from phraselens_models.catalog.heads import RowwiseLinear, TopClass

        model = self.create().eval()
        load_into(model, read_tensors(self.checkpoint), self.checkpoint)
        head = nn.Sequential(TopClass(self._classes_and_groups[1]))
        final_layers = [
            (name, layer)
            for name, layer in model.named_modules()
            if isinstance(layer, nn.Linear) and layer.out_features == len(self.outputs)
        ]
        if len(final_layers) == 1:  # distilled models average two, which then stay in the body
            name, layer = final_layers[0]
            model.set_submodule(name, nn.Identity())
            head.insert(0, RowwiseLinear(layer.weight, layer.bias))
        return Network(model, head, self.preprocessing)


class TimmClassifier(Classifier):
    """A model in timm's hub layout: `config.json` beside `model.safetensors`."""

    def __init__(self, name: str, origin: str, runtime: Runtime | None, shelf: Shelf | None) -> None:
        super().__init__(name, _timm_origin(origin, shelf or Shelf()), runtime, shelf)

    @cached_property
    def files(self) -> list[Path]:
        return [self.shelf.locate(self.origin, _CONFIG), self.shelf.locate(self.origin, _CHECKPOINTS)]

    @property
    def checkpoint(self) -> Path:
        return self.files[1]

    @cached_property
    def config(self) -> dict[str, Any]:
        path = self.shelf.locate(self.origin, _CONFIG)
        try:
            config = json.loads(path.read_bytes())
            config = config.get("pretrained_cfg", {}) | config  # older configs are flat
            Preprocessing.from_timm(config), config["architecture"], config["num_classes"]
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise ModelUsageError(f"{path} is not a timm model's config. See docs/models.md.") from error
        return config

    @cached_property
    def preprocessing(self) -> Preprocessing:
        return Preprocessing.from_timm(self.config)

    @property
    def architecture(self) -> dict[str, Any]:
        arguments = {"model_name": self.config["architecture"], "num_classes": self.config["num_classes"]}
        return self.config.get("model_args", {}) | arguments

    @cached_property
    def outputs(self) -> list[Label]:
        names = self.config.get("label_names") or tables.imagenet_ids(self.config["num_classes"])
        if not names or len(names) != self.config["num_classes"]:
            raise ModelUsageError(
                f"{self.name} has no ImageNet head and no `label_names` in its config.json. List its classes there."
            )
        if all(map(tables.is_wordnet_id, names)):
            return tables.imagenet_classes(names)
        return tables.unique_names([Label(name, str(index)) for index, name in enumerate(names)])

    def create(self) -> nn.Module:
        import timm

        arguments = self.architecture
        # These would make timm fetch or unpickle files that the config names.
        if not timm.is_model(arguments["model_name"]) or any("pretrained" in key or "path" in key for key in arguments):
            raise ModelUsageError(
                f"The config of {self.name} does not describe a plain timm architecture. "
                "Check its `architecture`, and remove arguments that name files."
            )
        return timm.create_model(**arguments, pretrained_cfg_overlay={"input_size": tuple(self.config["input_size"])})


class TorchvisionClassifier(Classifier):
    """`torchvision:resnet50`, or `torchvision:resnet50.IMAGENET1K_V1` for other than the default weights."""

    @cached_property
    def weights(self) -> Any:
        import torchvision

        name, _, version = self.origin.removeprefix("torchvision:").partition(".")
        known = torchvision.models.list_models(torchvision.models)
        if name not in known:
            raise _unknown_model(self.origin, [f"torchvision:{model}" for model in known])
        versions = torchvision.models.get_model_weights(name).__members__
        if (version or "DEFAULT") not in versions:
            raise _unknown_model(self.origin, [f"torchvision:{name}.{version}" for version in versions])
        return versions[version or "DEFAULT"]

    @cached_property
    def checkpoint(self) -> Path:
        import torch

        filename = self.weights.url.rpartition("/")[2]
        path = self.shelf.find(self.origin, [filename]) or Path(torch.hub.get_dir(), "checkpoints", filename)
        if not path.is_file():
            self.shelf.require_network(self.origin)
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                torch.hub.download_url_to_file(self.weights.url, str(path), progress=False)
            except OSError as error:
                raise ModelError(f"Could not download {self.weights.url} ({error}). Save it as {path}.") from error
        return path

    @property
    def files(self) -> list[Path]:
        return [self.checkpoint]

    @cached_property
    def preprocessing(self) -> Preprocessing:
        stock = self.weights.transforms()
        size, scaled = stock.crop_size[0], stock.resize_size[0]
        interpolation = stock.interpolation.value
        return Preprocessing((size, size), (scaled, scaled), "center", interpolation, (*stock.mean,), (*stock.std,))

    @property
    def architecture(self) -> dict[str, Any]:
        name = self.origin.removeprefix("torchvision:").partition(".")[0]
        # torchvision sets these itself only when it is the one that loads the weights.
        if name in ("googlenet", "inception_v3"):
            return {"name": name, "transform_input": True, "init_weights": False, "aux_logits": True}
        return {"name": name} | ({"image_size": self.preprocessing.size[0]} if name.startswith("vit") else {})

    @cached_property
    def outputs(self) -> list[Label]:
        return tables.default_classes()

    def create(self) -> nn.Module:
        import torchvision

        model = torchvision.models.get_model(**self.architecture)
        if self.architecture["name"].startswith("densenet"):
            model.register_load_state_dict_pre_hook(_rename_old_densenet_keys)
        return model


def _rename_old_densenet_keys(_: object, tensors: dict[str, Any], *__: object) -> None:
    for key in [key for key in tensors if "denselayer" in key]:
        tensors[key.replace("norm.", "norm").replace("conv.", "conv")] = tensors.pop(key)


def _timm_origin(name: str, shelf: Shelf) -> str:
    """The folder or repository that a name means. timm is imported only for names not seen before."""
    from huggingface_hub import try_to_load_from_cache

    name = name.removeprefix("hf-hub:")
    if Path(name).is_dir() or (shelf.find(name, _CONFIG) and "/" not in name):
        return name
    if not is_repository(name if "/" in name else f"timm/{name}") and name.count("/") > 0:
        raise ModelUsageError(f"There is no model folder {name}. Check the path, or give a name such as resnet50.")
    if "/" in name:
        return name
    repository = f"timm/{name}"
    if shelf.find(repository, _CONFIG) or (
        is_repository(repository) and isinstance(try_to_load_from_cache(repository, "config.json"), str)
    ):
        return repository
    import timm

    known = timm.list_pretrained()
    if name not in known and name not in {model.partition(".")[0] for model in known}:
        raise _unknown_model(name, known)
    return timm.get_pretrained_cfg(name).hf_hub_id or repository


def is_repository(name: str) -> bool:
    from huggingface_hub.utils import validate_repo_id

    try:
        validate_repo_id(name)
    except ValueError:
        return False
    return True


def _unknown_model(name: str, known: Iterable[str]) -> ModelUsageError:
    near = difflib.get_close_matches(name, list(known), n=4, cutoff=0.4)
    advice = f"Did you mean {', '.join(near)}?" if near else "See docs/models.md for the kinds of name."
    return ModelUsageError(f"Unknown model {name!r}. {advice}")
