"""The evidence behind results, and a list of terms, as pages."""

from collections.abc import Iterable

from phraselens.contracts import ImageRef, Label
from phraselens.defaults import SAMPLE, WEB_SOURCES
from phraselens.output.gallery import Gallery
from phraselens.output.pages import Page, glossary_page, results_page
from phraselens.records import Result, StrPath, Term
from phraselens.sources.files import open_image
from phraselens.store import Store
from phraselens.workspace import Sources, Workspace
from phraselens_models.catalog import tables


def report(
    results: Iterable[Result],
    source: Sources = None,
    *,
    noisy_labels: Iterable[str] | None = None,
    classes: Iterable[Label] | None = None,
    model: str | None = None,
    store: Store | StrPath | None = None,
    offline: bool = False,
    encoding: str = "utf-8",
) -> Page:
    """Each sentence with its concepts, their runners-up and their pictures.

    Results name their sources and noisy labels, and `source` and `noisy_labels` override those. If the labeler's
    classes are not ImageNet-1k, give the `classes`, or the `model` with any `encoding` of its vocabulary.
    """
    workspace = Workspace(Store.of(store), offline=offline, encoding=encoding)
    classes = workspace.classes(model) if classes is None else classes
    wanted = tables.NOISY_LABELS if noisy_labels is None else noisy_labels
    noisy = tables.noisy_names(wanted, tables.default_classes() if classes is None else classes)
    return results_page(results, _gallery(source, workspace), noisy, insist=noisy_labels is not None)


def glossary(terms: Iterable[Term], source: Sources = None, *, store: Store | StrPath | None = None) -> Page:
    """Each term with the pictures that it had in the results."""
    return glossary_page(terms, _gallery(source, Workspace(Store.of(store))))


def _gallery(source: Sources, workspace: Workspace) -> Gallery:
    """It shows only what is on this machine, and never searches."""
    if source:
        return Gallery.of(workspace.source(source))

    def locate(hashes: Iterable[str], name: str) -> dict[str, ImageRef]:
        is_known = name in (*workspace.store.collections(), SAMPLE, *WEB_SOURCES)
        return workspace.source(name).locate(hashes) if is_known else {}

    return Gallery(locate, lambda image: open_image(image, workspace.store))
