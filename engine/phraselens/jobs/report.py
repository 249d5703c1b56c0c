"""The evidence behind results, as a page."""

from collections.abc import Iterable

from phraselens.contracts import Label
from phraselens.output.pages import Page, results_page
from phraselens.records import Result, StrPath
from phraselens.store import Store
from phraselens.workspace import Sources, Workspace
from phraselens_models.catalog import tables


def report(
    results: Iterable[Result],
    source: Sources = None,
    *,
    noisy_labels: Iterable[str] = tables.NOISY_LABELS,
    classes: Iterable[Label] | None = None,
    store: Store | StrPath | None = None,
) -> Page:
    """Each sentence with its concepts and their images. `classes` are the labeler's; by default ImageNet-1k's."""
    noisy = tables.noisy_names(noisy_labels, tables.default_classes() if classes is None else classes)
    return results_page(results, Workspace(Store.of(store)).source(source), noisy)
