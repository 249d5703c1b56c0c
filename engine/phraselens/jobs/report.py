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
    store: Store | StrPath | None = None,
) -> Page:
    """Each sentence with its concepts, their runners-up and their pictures.

    Results name their sources and noisy labels. The other arguments override those; `classes` are the labeler's.
    """
    wanted = tables.NOISY_LABELS if noisy_labels is None else noisy_labels
    noisy = tables.noisy_names(wanted, tables.default_classes() if classes is None else classes)
    return results_page(results, _gallery(source, store), noisy, insist=noisy_labels is not None)


def glossary(terms: Iterable[Term], source: Sources = None, *, store: Store | StrPath | None = None) -> Page:
    """Each term with the pictures that it had in the results."""
    return glossary_page(terms, _gallery(source, store))


def _gallery(source: Sources, store: Store | StrPath | None) -> Gallery:
    workspace = Workspace(Store.of(store), offline=True)
    if source:
        return Gallery.of(workspace.source(source))

    def locate(hashes: Iterable[str], name: str) -> dict[str, ImageRef]:
        is_known = name in (*workspace.store.collections(), SAMPLE, *WEB_SOURCES)
        return workspace.source(name).locate(hashes) if is_known else {}

    return Gallery(locate, lambda image: open_image(image, workspace.store))
