"""The record that the first half of the pipeline hands to the second."""

from collections.abc import Mapping
from typing import NamedTuple

from phraselens.chunks import Chunk
from phraselens.pipeline.observe import Observed
from phraselens.pipeline.retrieve import Retrieved
from phraselens.proposing.proposal import Proposal


class Gathered(NamedTuple):
    """All that is known about a chunk before it is scored. From here on, a span is a place in `retrieved.spans`."""

    chunk: Chunk
    proposal: Proposal
    retrieved: Retrieved
    observed: Observed
    failures: Mapping[int, str]  # by sentence: why something that it needs is missing
