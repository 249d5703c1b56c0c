"""Images in, labels or embeddings out. Importing this package does not import torch."""

from phraselens_models.runtime import Runtime
from phraselens_models.types import Embedder, Failure, Label, Labeler, ModelError, Picture, Undecodable

__all__ = ["Embedder", "Failure", "Label", "Labeler", "ModelError", "Picture", "Runtime", "Undecodable"]
