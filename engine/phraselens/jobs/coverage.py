"""How much of a text a source has pictures of."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from phraselens.contracts import Failure
from phraselens.pipeline.extractor import Extractor
from phraselens.records import Sentence
from phraselens.text import Words, segment
from phraselens.workspace import Sources


@dataclass(frozen=True)
class Lacking:
    concept: str
    count: int


@dataclass(frozen=True)
class Coverage:
    """Each mention of a concept counts. One whose search failed is among `problems`, and in no figure."""

    concepts: int
    with_pictures: int
    share: float | None
    lacking: list[Lacking]
    problems: list[str]


def coverage(
    sentences: Iterable[Sentence | str],
    source: Sources,
    extractor: Extractor | None = None,
    *,
    lacking: int = 20,
    progress: Callable[[], object] = lambda: None,
) -> Coverage:
    """`extractor` finds the concepts. By default it has no source, so that every source is asked for the same ones.

    A `source` that is given by name is opened with the extractor's store, web options and `offline`.
    """
    extractor = extractor or Extractor()
    pictures = extractor.workspace.source(source)
    phrase_of = Words.query if pictures.traits.is_remote else Words.phrase
    spellings, problems = defaultdict[str, Counter[str]](Counter), []
    for result in extractor.stream(sentences, top=None, runners_up=0, labels=False):
        problems += [f"id {result.id}: {result.reason}"] if result.reason else []
        for concept in result.concepts:
            words = segment(concept.text)
            spellings[phrase_of(words, 0, len(words.words))][concept.text] += 1
        progress()
    with_pictures, missing = 0, []
    for (phrase, uses), found in zip(spellings.items(), pictures.start()(list(spellings), 1), strict=True):
        if isinstance(found, Failure):
            problems.append(f'the search for "{phrase}" failed: {found.reason}')
        elif found.images:
            with_pictures += uses.total()
        else:
            missing.append(Lacking(uses.most_common(1)[0][0], uses.total()))
    total = with_pictures + sum(entry.count for entry in missing)
    commonest = sorted(missing, key=lambda entry: -entry.count)[:lacking]
    return Coverage(total, with_pictures, round(with_pictures / total, 4) if total else None, commonest, problems)
