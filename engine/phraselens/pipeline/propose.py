"""Step 2: the proposer that goes with a scorer, set up for one run."""

from phraselens.contracts import Scorer, SourceTraits, TextModels
from phraselens.pipeline.spans import SpanRules
from phraselens.proposing.proposal import Proposer, ProposerSettings
from phraselens.scoring.registry import defaults_of, entry_of


def proposer_for(scorer: Scorer, rules: SpanRules, source: SourceTraits, text_models: TextModels) -> Proposer:
    lengths = rules.lengths(defaults_of(scorer), source.is_remote)
    return entry_of(scorer).proposer(scorer, ProposerSettings(lengths, rules.exhaustive, source.counts, text_models))
