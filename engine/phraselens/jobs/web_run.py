"""Proposing and retrieving alone, for the jobs that prepare a later run on the web."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product

from phraselens.chunks import Chunk
from phraselens.contracts import Scorer, Search
from phraselens.errors import UsageError
from phraselens.pipeline.propose import proposer_for
from phraselens.pipeline.retrieve import Retrieved, Searcher, retrieve
from phraselens.pipeline.spans import SpanRules, batches_of
from phraselens.records import Sentence
from phraselens.sources.several import Several
from phraselens.sources.web.source import WebSource
from phraselens.workspace import Sources, Workspace, open_scorer


class WebRun:
    """The searches that these scorers need, with each of these text models. At least one source is on the web."""

    def __init__(
        self,
        workspace: Workspace,
        source: Sources,
        scorers: Sequence[Scorer | str],
        text_models: Sequence[str],
        rules: SpanRules | None,
    ) -> None:
        self.members = workspace.sources(source)
        self.webs = [member for member in self.members if isinstance(member, WebSource)]
        if not self.webs:
            raise UsageError("Only a web source has anything to fetch. `pack` carries a local collection as it is.")
        self.source = Several(self.members)
        # The deepest goes first, since its searches then serve the others.
        self.scorers = sorted(map(open_scorer, scorers), key=lambda scorer: -scorer.needs.images)
        self.text_models = [workspace.text_models(name) for name in text_models]
        self.rules = rules or SpanRules()

    def retrieve(
        self, sentences: Iterable[Sentence | str], searches: Sequence[Search]
    ) -> Iterator[tuple[Chunk, list[Retrieved]]]:
        """Each chunk, with what every scorer retrieved for it through each of the `searches`."""
        traits = self.source.traits
        proposers = [
            (scorer.needs, proposer_for(scorer, self.rules, traits, text_models))
            for scorer, text_models in product(self.scorers, self.text_models)
        ]
        depths = {scorer.needs.images for scorer in self.scorers}
        searchers = {depth: [Searcher(search, depth) for search in searches] for depth in depths}
        for chunk in map(Chunk, batches_of(sentences, is_remote=True)):
            retrieved = []
            for needs, propose in proposers:
                proposal = propose(chunk)
                for searcher in searchers[needs.images]:
                    retrieved.append(retrieve(chunk, proposal, searcher.ask, needs, traits))
            yield chunk, retrieved

    def rehearse(self, sentences: Iterable[Sentence | str], *stand_ins: Sequence[Search]) -> None:
        """Go through the run once for each list of `stand_ins`, which answer in place of the web sources."""
        for _ in self.retrieve(sentences, [*map(self._search_with, stand_ins)]):
            pass

    def _search_with(self, stand_ins: Sequence[Search]) -> Search:
        by_web = dict[object, Search](zip(self.webs, stand_ins, strict=True))
        return self.source.searching([by_web.get(member) or member.start() for member in self.members])
