"""The end of the pipeline: a result for each sentence."""

from collections.abc import Sequence

from phraselens.pipeline.choose import Chosen
from phraselens.pipeline.describe import Described, Description
from phraselens.pipeline.gathered import Gathered
from phraselens.pipeline.score import Scored
from phraselens.records import Concept, Result, Status

_NO_PICTURES = Description()


def results_of(gathered: Gathered, scored: Scored, chosen: Chosen, described: Described, explain: bool) -> list[Result]:
    retrieved = gathered.retrieved
    phrases = retrieved.phrases
    starts = retrieved.spans.start.tolist()
    ends = retrieved.spans.end.tolist()
    proper: Sequence[bool | None] = gathered.proposal.proper or [None] * len(starts)
    kinds: Sequence[str | None] = gathered.proposal.kinds or [None] * len(starts)
    part_columns = list(scored.parts.items())
    failures = {**described.failures, **gathered.failures}

    def concept(text: str, span: int) -> Concept:
        start = starts[span]
        end = ends[span]
        labels, images, sources, noisy = described.descriptions.get(phrases[span], _NO_PICTURES)
        parts = {}
        for name, column in part_columns:
            parts[name] = column[span]
        paper = scored.paper[span] if images and scored.paper else None
        total = scored.totals[span]
        return Concept(
            text[start:end],
            start,
            end,
            total,
            [*labels],
            images,
            parts,
            paper,
            sources,
            noisy,
            proper[span],
            kinds[span],
        )

    results = []
    for number, sentence in enumerate(gathered.chunk.sentences):
        if number in retrieved.errors:
            results.append(Result(sentence, "error", reason=retrieved.errors[number]))
            continue
        concepts = [concept(sentence.text, span) for span in chosen.answers.get(number, ())]
        others = [concept(sentence.text, span) for span in chosen.others.get(number, ())]
        reason = failures.get(number)
        status: Status = "ok" if number in chosen.answers else "none"
        if reason:
            status = "incomplete"
        if explain:
            results.append(Result(sentence, status, concepts, reason, spans=others))
        else:
            results.append(Result(sentence, status, concepts, reason, runners_up=others))
    return results
