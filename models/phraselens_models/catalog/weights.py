"""Finding a model's files: in a folder of unpacked models, in the Hugging Face cache, or on the hub."""

import logging
import os
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from phraselens_models.errors import ModelError
from phraselens_models.files import sha256_of, whole_file

log = logging.getLogger("phraselens.models")
_hub_settings = threading.RLock()
_LONGEST_TIMEOUT = 86_400  # seconds; one that is set to mean "never" overflows in the hub's HTTP library


class NoSuchFile(ModelError):
    """As opposed to a download that failed."""


def offline_by_environment() -> bool:
    return os.environ.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE")


def folder_name(model: str) -> str:
    """The name under which a model's files lie on a shelf."""
    return re.sub(r"[^\w.-]+", "--", model).strip(".")


@dataclass(frozen=True)
class Shelf:
    """Where model files are looked for before the hub. Files derived from weights go in the first folder.

    `digest` hashes a file; a caller that remembers hashes spares later runs from opening the weights.
    """

    folders: tuple[Path, ...] = ()
    offline: bool = False
    digest: Callable[[Path], str] = sha256_of

    def find(self, model: str, filenames: Sequence[str]) -> Path | None:
        paths = (folder / folder_name(model) / filename for folder in self.folders for filename in filenames)
        return next((path for path in paths if path.is_file()), None)

    def derived(self, filename: str, make: Callable[[], bytes]) -> bytes:
        """A file that is made from weights once, and then kept."""
        if not self.folders:
            return make()
        if not (path := self.folders[0] / ".derived" / filename).is_file():
            content = make()
            path.parent.mkdir(parents=True, exist_ok=True)
            with whole_file(path) as file:
                file.write(content)
        return path.read_bytes()

    def locate(self, model: str, filenames: Sequence[str]) -> Path:
        """The first of `filenames` that a model has. `model` is a folder or a hub repository."""
        if Path(model).is_dir():
            for filename in filenames:
                if (path := Path(model, filename)).is_file():
                    return path
            raise NoSuchFile(f"The model folder {model} has no {' or '.join(filenames)}. Copy that into it.")
        if found := self.find(model, filenames):
            return found
        from huggingface_hub import try_to_load_from_cache

        for filename in filenames:
            if isinstance(cached := try_to_load_from_cache(model, filename), str):
                return Path(cached)
        self.require_network(model)
        return _download(model, filenames)

    def those_of(self, model: str, filenames: Sequence[str]) -> list[Path]:
        """Those of these files that a model has. One that was unpacked has no others."""
        is_unpacked = any((folder / folder_name(model)).is_dir() for folder in self.folders)
        shelf, found = replace(self, offline=self.offline or is_unpacked), []
        for filename in filenames:
            with suppress(NoSuchFile):
                found.append(shelf.locate(model, [filename]))
        return found

    def require_network(self, model: str) -> None:
        if self.offline or offline_by_environment():
            raise NoSuchFile(
                f"The weights of {model} are not on this machine, and this run is offline. "
                "Bring them with `phraselens pack` and `unpack`, or run once with a network."
            )


@contextmanager
def hub_setting(name: str, value: object) -> Iterator[None]:
    """Change one of the hub client's settings for a while. It reads the environment only when it is imported."""
    from huggingface_hub import constants

    with _hub_settings:
        before = getattr(constants, name)
        setattr(constants, name, value)
        try:
            yield
        finally:
            setattr(constants, name, before)


def _download(repository: str, filenames: Sequence[str]) -> Path:
    from huggingface_hub import constants, errors, hf_hub_download

    timeout = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_TIMEOUT)
    log.info("Downloading %s of %s.", filenames[0], repository)
    for filename in filenames:
        try:
            with hub_setting("HF_HUB_DISABLE_TELEMETRY", True), hub_setting("HF_HUB_ETAG_TIMEOUT", timeout):
                return Path(hf_hub_download(repository, filename))
        except errors.RemoteEntryNotFoundError:
            continue
        except Exception as error:  # the hub client passes on its HTTP library's errors as they are
            if isinstance(cause := error.__cause__, errors.HfHubHTTPError) and cause.response.status_code == 404:
                continue  # a mirror does not say which part of the address it lacks
            raise ModelError(
                f"Could not download {repository} from huggingface.co ({type(error).__name__}). "
                "Check the name and the network, or bring the weights with `phraselens pack` and `unpack`."
            ) from error
    raise NoSuchFile(f"{repository} has no {' or '.join(filenames)}. Check the name, and the kind of model.")


def read_tensors(path: Path) -> dict[str, Any]:
    """A checkpoint's tensors. torch's restricted reader runs no code from a pickle."""
    import torch
    from safetensors.torch import load_file

    try:
        return load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=True)
    except Exception as error:
        raise ModelError(f"{path} is damaged or holds more than tensors. Save the weights as safetensors.") from error


def load_into(module: Any, tensors: dict[str, Any], path: Path) -> None:
    """Fill every parameter, so that none is left random."""
    try:
        module.load_state_dict(tensors, strict=True)
    except (RuntimeError, TypeError) as error:
        raise ModelError(
            f"{path} does not hold the weights of the architecture in its config. Take both from one model."
        ) from error
