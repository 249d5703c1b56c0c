"""Find the words of a sentence that name one thing, by looking at pictures.

Names are imported on first use, which keeps `import phraselens` and `phraselens --help` quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from phraselens.errors import PhraselensError, UsageError
    from phraselens.evaluation.comparison import compare_labelers, compare_runs
    from phraselens.evaluation.gold import Gold, paper_sample, read_gold
    from phraselens.evaluation.scorers import evaluate
    from phraselens.evaluation.terms import terms
    from phraselens.inputs.results import read_results
    from phraselens.inputs.sentences import read_sentences
    from phraselens.models import open_embedder, open_labeler
    from phraselens.output.pages import report
    from phraselens.pipeline.extractor import Extractor
    from phraselens.pipeline.fetching import fetch, plan_fetch
    from phraselens.pipeline.labelling import Labelled, label
    from phraselens.pipeline.shards import merge
    from phraselens.pipeline.spans import SpanRules
    from phraselens.records import Concept, Result, Results, Sentence
    from phraselens.scoring.coherence import ClipScorer
    from phraselens.scoring.evidence import Evidence, Needs, Scorer, Scores
    from phraselens.scoring.formula import score
    from phraselens.scoring.fused import FusedScorer
    from phraselens.scoring.paper import PaperScorer
    from phraselens.sources.base import Hits, Source
    from phraselens.sources.indexing import index
    from phraselens.sources.registry import open_source
    from phraselens.sources.web.options import WebOptions
    from phraselens.store import Store
    from phraselens.store.inspection import info, verify
    from phraselens.store.packing import pack
    from phraselens.store.unpacking import unpack
    from phraselens_models import Embedder, Failure, Label, Labeler, ModelError, Picture, Runtime, Undecodable

__version__ = "0.1.0"
_HOMES = {
    "phraselens.errors": "PhraselensError UsageError",
    "phraselens.evaluation.comparison": "compare_labelers compare_runs",
    "phraselens.evaluation.gold": "Gold paper_sample read_gold",
    "phraselens.evaluation.scorers": "evaluate",
    "phraselens.evaluation.terms": "terms",
    "phraselens.inputs.results": "read_results",
    "phraselens.inputs.sentences": "read_sentences",
    "phraselens.models": "open_embedder open_labeler",
    "phraselens.output.pages": "report",
    "phraselens.pipeline.extractor": "Extractor",
    "phraselens.pipeline.fetching": "fetch plan_fetch",
    "phraselens.pipeline.labelling": "Labelled label",
    "phraselens.pipeline.shards": "merge",
    "phraselens.pipeline.spans": "SpanRules",
    "phraselens.records": "Concept Result Results Sentence",
    "phraselens.scoring.coherence": "ClipScorer",
    "phraselens.scoring.evidence": "Evidence Needs Scorer Scores",
    "phraselens.scoring.formula": "score",
    "phraselens.scoring.fused": "FusedScorer",
    "phraselens.scoring.paper": "PaperScorer",
    "phraselens.sources.base": "Hits Source",
    "phraselens.sources.indexing": "index",
    "phraselens.sources.registry": "open_source",
    "phraselens.sources.web.options": "WebOptions",
    "phraselens.store": "Store",
    "phraselens.store.inspection": "info verify",
    "phraselens.store.packing": "pack",
    "phraselens.store.unpacking": "unpack",
    "phraselens_models": "Embedder Failure Label Labeler ModelError Picture Runtime Undecodable",
}
_MODULE_OF = {name: module for module, names in _HOMES.items() for name in names.split()}
__all__ = [
    "ClipScorer",
    "Concept",
    "Embedder",
    "Evidence",
    "Extractor",
    "Failure",
    "FusedScorer",
    "Gold",
    "Hits",
    "Label",
    "Labeler",
    "Labelled",
    "ModelError",
    "Needs",
    "PaperScorer",
    "PhraselensError",
    "Picture",
    "Result",
    "Results",
    "Runtime",
    "Scorer",
    "Scores",
    "Sentence",
    "Source",
    "SpanRules",
    "Store",
    "Undecodable",
    "UsageError",
    "WebOptions",
    "compare_labelers",
    "compare_runs",
    "evaluate",
    "fetch",
    "index",
    "info",
    "label",
    "merge",
    "open_embedder",
    "open_labeler",
    "open_source",
    "pack",
    "paper_sample",
    "plan_fetch",
    "read_gold",
    "read_results",
    "read_sentences",
    "report",
    "score",
    "terms",
    "unpack",
    "verify",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'phraselens' has no attribute {name!r}")
    return getattr(import_module(_MODULE_OF[name]), name)


def __dir__() -> list[str]:
    return __all__
