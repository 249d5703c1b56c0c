"""XLM-R's word pieces with their case folded, and what two pretrained models know of each."""

from collections import defaultdict
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from sentencepiece.sentencepiece_model_pb2 import ModelProto
from torch import Tensor

from network import adjectives, teacher
from phraselens.text import normalise

_SPECIAL_PIECES = 3


def folded_pieces() -> tuple[bytes, Tensor]:
    """A SentencePiece model for normalised words, and a row of features for each of its pieces."""
    model = ModelProto.FromString(Path(hf_hub_download(teacher.MODEL, "sentencepiece.bpe.model")).read_bytes())
    pieces = list(model.pieces)[_SPECIAL_PIECES:]
    numbers: dict[str, int] = defaultdict(lambda: _SPECIAL_PIECES + len(numbers))
    folded = torch.tensor([numbers[normalise(piece.piece) or piece.piece] for piece in pieces])
    shares = torch.tensor([piece.score for piece in pieces]).double().exp()
    totals = shares.new_zeros(_SPECIAL_PIECES + len(numbers)).index_add(0, folded, shares)

    del model.pieces[_SPECIAL_PIECES:]
    for text, number in numbers.items():
        model.pieces.add(piece=text, score=float(totals[number].log()))
    model.normalizer_spec.name = "identity"
    model.normalizer_spec.precompiled_charsmap = b""

    # How often a piece has a capital tells a name that was typed without one.
    is_capital = torch.tensor([piece.piece != piece.piece.lower() for piece in pieces])
    tables = [_token_table(name)[_SPECIAL_PIECES + 1 :][: len(pieces)] for name in (teacher.MODEL, adjectives.MODEL)]
    rows = torch.cat([*tables, 8 * is_capital[:, None], shares.log()[:, None].float() + 13], dim=1)
    rows *= (shares / totals[folded]).float()[:, None]
    features = rows.new_zeros(len(totals), rows.shape[1]).index_add_(0, folded, rows)
    return model.SerializeToString(), features.bfloat16()


def _token_table(name: str) -> Tensor:
    """Its rows are SentencePiece's, one further on."""
    with safe_open(hf_hub_download(name, "model.safetensors"), "pt") as file:
        [key] = [key for key in file.keys() if key.endswith("word_embeddings.weight")]  # noqa: SIM118 (not a dict)
        table = file.get_tensor(key).float()
    table = table - table.mean(dim=0)
    return table / table.std()
