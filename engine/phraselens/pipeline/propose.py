"""Step 2: the proposer that goes with a scorer, set up for one run."""

from dataclasses import replace

from phraselens.contracts import Runtime, Scorer, SourceTraits, TextModels
from phraselens.pipeline.spans import SpanRules
from phraselens.proposing.proposal import Proposer, ProposerSettings
from phraselens.scoring.registry import defaults_of, entry_of


def proposer_for(scorer: Scorer, rules: SpanRules, source: SourceTraits, text_models: TextModels) -> Proposer:
    if source.is_remote:
        # The searches may be fetched on one machine and used on another, so both must make the same shortlist.
        everywhere_alike = replace(text_models.runtime or Runtime(), device="cpu", precision="fp32")
        text_models = replace(text_models, runtime=everywhere_alike)
    lengths = rules.lengths(defaults_of(scorer), source.is_remote)
    return entry_of(scorer).proposer(scorer, ProposerSettings(lengths, rules.exhaustive, source.counts, text_models))
