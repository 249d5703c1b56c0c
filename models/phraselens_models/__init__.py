"""Images in, labels or embeddings out. Importing this package does not import torch."""

from phraselens_models.errors import ModelError
from phraselens_models.runtime import Runtime
from phraselens_models.types import Failure, Label, Picture, Undecodable

__all__ = ["Failure", "Label", "ModelError", "Picture", "Runtime", "Undecodable"]
