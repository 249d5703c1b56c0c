"""The store: one folder that remembers searches, downloads, labels, embeddings and indexes."""

from phraselens.store.database import FORMAT_VERSION
from phraselens.store.folder import Store

__all__ = ["FORMAT_VERSION", "Store"]
