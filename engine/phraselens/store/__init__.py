"""The store: one folder that remembers searches, downloads, labels, embeddings and indexes. It has the only SQL."""

from phraselens.records import StrPath
from phraselens.store.folder import Store

__all__ = ["Store", "StrPath"]
