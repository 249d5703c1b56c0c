"""Loading open_clip's two towers apart, each trimmed to the work that its output needs."""

import copy
import importlib.util
import json
import logging
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import open_clip
import torch
from open_clip.model import _build_vision_tower
from open_clip.transformer import QuickGELU, ResidualAttentionBlock
from torch import Tensor, nn

from phraselens_models.catalog.weights import hub_setting, load_into, read_tensors
from phraselens_models.errors import ModelUsageError
from phraselens_models.quiet import quiet
from phraselens_models.streams import batched

log = logging.getLogger("phraselens.models")
_QUICK_GELU_SLOPE = 1.702


@torch.no_grad()
def image_tower(config: dict[str, Any], checkpoint: Path) -> nn.Module:
    model = config["model_cfg"]
    vision = model["vision_cfg"] | {"timm_model_pretrained": False, "output_tokens": False}
    tower = _build_vision_tower(model["embed_dim"], vision, model.get("quick_gelu", False)).eval()
    tensors = read_tensors(checkpoint)
    own = {key.removeprefix("visual."): tensor for key, tensor in tensors.items() if key.startswith("visual.")}
    load_into(tower, own, checkpoint)
    blocks = [module for module in tower.modules() if type(module) is ResidualAttentionBlock]
    for block in blocks:
        _fold_quick_gelu(block.mlp)
    if blocks and tower.pool_type == "tok" and tower.attn_pool is None:
        tower.transformer.resblocks[-1] = _ClassTokenOnly(blocks[-1])
    return tower


def _fold_quick_gelu(mlp: Any) -> None:
    """x sigmoid(kx) is silu(kx) / k: one in-place kernel instead of three, with k moved into the weights."""
    if isinstance(mlp.gelu, QuickGELU):
        mlp.c_fc.weight *= _QUICK_GELU_SLOPE
        mlp.c_fc.bias *= _QUICK_GELU_SLOPE
        mlp.c_proj.weight /= _QUICK_GELU_SLOPE
        mlp.gelu = nn.SiLU(inplace=True)


class _ClassTokenOnly(nn.Module):
    """The last block, for the one token that is read afterwards."""

    def __init__(self, block: Any) -> None:
        super().__init__()
        self.block = block

    def forward(self, tokens: Tensor, attn_mask: None = None) -> Tensor:
        block, normed = self.block, self.block.ln_1(tokens)
        token = tokens[:, :1] + block.ls_1(block.attention(q_x=normed[:, :1], k_x=normed, v_x=normed))
        return token + block.ls_2(block.mlp(block.ln_2(token)))


@torch.inference_mode()
def text_vectors(texts: Sequence[str], config: dict[str, Any], checkpoint: Path, files: Sequence[Path]) -> np.ndarray:
    """A vector for each text, scaled so that its product with a unit image vector is a logit."""
    log.info("Encoding a vocabulary of %d entries; the result is kept for later runs.", len(texts))
    if files and not importlib.util.find_spec("transformers"):
        raise ModelUsageError("The text side of this CLIP model needs another package: pip install transformers.")
    with (
        tempfile.TemporaryDirectory() as folder,
        quiet(),  # it warns of random weights, which are replaced below
        hub_setting("HF_HUB_OFFLINE", True),  # every file is at hand, but transformers may still ask the hub
    ):
        config, name = copy.deepcopy(config), f"local-dir:{folder}"
        if (text := config["model_cfg"].get("text_cfg", {})).get("hf_model_name"):
            text["hf_model_name"] = folder
        Path(folder, "open_clip_config.json").write_text(json.dumps(config))
        for file in files:
            shutil.copyfile(file, Path(folder, file.name))
        model = open_clip.create_model(name, load_weights=False, pretrained_text=False).eval()
        tokens = open_clip.get_tokenizer(name)(list(texts))
    load_into(model, read_tensors(checkpoint), checkpoint)
    is_causal = type(model) is open_clip.CLIP and model.attn_mask is not None and model.text_pool_type == "argmax"
    positions, mask = (model.positional_embedding.data, model.attn_mask) if is_causal else (None, None)
    vectors = []
    for rows in batched(range(len(texts)), 64):
        batch = tokens[rows]
        if positions is not None and mask is not None:  # padding cannot reach earlier tokens, so skip it
            length = int(batch.argmax(dim=1).max()) + 1
            batch, model.attn_mask = batch[:, :length], mask[:length, :length]
            model.positional_embedding = nn.Parameter(positions[:length], requires_grad=False)
        vectors.append(model.encode_text(batch, normalize=True))
    return (torch.cat(vectors) * model.logit_scale.exp()).numpy()
