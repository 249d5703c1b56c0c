"""The layers of a text transformer, computed so that no row depends on the others in its batch."""

from collections.abc import Mapping, Sequence
from itertools import count

import torch
from torch import Tensor
from torch.nn.functional import gelu, layer_norm, linear, pad, scaled_dot_product_attention

_BLOCK_ROWS = {torch.float32: 64, torch.bfloat16: 256}
_GPU_BLOCK_ROWS = 2048


class _Layers:
    """The tables of tokens stay on the CPU, and so do the states that come out."""

    def __init__(
        self, tensors: Mapping[str, Tensor], prefixes: Sequence[str], heads: int, dtype: torch.dtype, device: str
    ) -> None:
        self.prefixes, self.heads, self.dtype, self.device = prefixes, heads, dtype, device
        self.tensors = {name: tensor.to(device) for name, tensor in tensors.items() if name.startswith(tuple(prefixes))}
        self.cast = {name: tensor.to(dtype) for name, tensor in self.tensors.items()}

    def linear(self, name: str, rows: Tensor) -> Tensor:
        """Kernels are picked by shape, so every product has the same."""
        size = _BLOCK_ROWS[self.dtype] if self.device == "cpu" else _GPU_BLOCK_ROWS
        blocks = pad(rows.to(self.dtype), (0, 0, 0, -len(rows) % size)).split(size)
        weight, bias = self.cast[f"{name}weight"], self.cast[f"{name}bias"]
        return torch.cat([linear(block, weight, bias) for block in blocks])[: len(rows)]

    def norm(self, name: str, rows: Tensor, epsilon: float = 1e-5) -> Tensor:
        weight, bias = self.tensors[f"{name}.weight"].float(), self.tensors[f"{name}.bias"].float()
        return layer_norm(rows, weight.shape, weight, bias, epsilon)


class ClipLayers(_Layers):
    """CLIP's attention is causal, so texts that begin alike share the work for their beginning."""

    def __init__(
        self, tensors: Mapping[str, Tensor], layers: int, heads: int, quick: bool, dtype: torch.dtype, device: str
    ) -> None:
        super().__init__(tensors, [f"transformer.resblocks.{layer}." for layer in range(layers)], heads, dtype, device)
        self.tokens, self.positions = tensors["token_embedding.weight"], tensors["positional_embedding"]
        self.activation = (lambda rows: rows * (1.702 * rows).sigmoid()) if quick else gelu

    def __call__(self, texts: Sequence[tuple[int, ...]]) -> Tensor:
        """The state at the last token of each text."""
        tokens, depths, ancestors, ends = _prefix_tree(texts)
        states = (self.tokens[tokens].float() + self.positions[depths]).to(self.device)
        ancestors, ends = [paths.to(self.device) for paths in ancestors], ends.to(self.device)
        for prefix in self.prefixes:
            mixed = self.linear(f"{prefix}attn.in_proj_", self.norm(f"{prefix}ln_1", states))
            by_head = mixed.view(len(mixed), 3, self.heads, -1)
            attended = torch.cat([_attend_along(paths, by_head) for paths in ancestors])
            if prefix == self.prefixes[-1]:  # nothing reads the other tokens after this
                states, attended = states[ends], attended[ends]
            states = states + self.linear(f"{prefix}attn.out_proj.", attended)
            hidden = self.linear(f"{prefix}mlp.c_fc.", self.norm(f"{prefix}ln_2", states))
            states = states + self.linear(f"{prefix}mlp.c_proj.", self.activation(hidden))
        return layer_norm(states, states.shape[1:]).cpu()


def _attend_along(paths: Tensor, by_head: Tensor) -> Tensor:
    """Attention of the last token of each path. For so few tokens, this is several times as fast as torch's kernel."""
    queries, keys, values = by_head.unbind(dim=1)
    query = queries[paths[:, -1:]].float() * queries.shape[-1] ** -0.5
    weights = (keys[paths] * query).sum(dim=3).transpose(1, 2).contiguous().softmax(dim=2)
    return (values[paths] * weights.transpose(1, 2)[..., None]).sum(dim=1).flatten(1)


def _prefix_tree(texts: Sequence[tuple[int, ...]]) -> tuple[Tensor, Tensor, list[Tensor], Tensor]:
    """Each distinct prefix's last token and depth; by depth, the path to each prefix; and where each text ends."""
    prefixes = sorted({text[:stop] for text in texts for stop in range(1, len(text) + 1)}, key=len)
    numbers = dict(zip(prefixes, count()))
    depths = torch.tensor([len(prefix) - 1 for prefix in prefixes])
    parents = torch.tensor([numbers.get(prefix[:-1], 0) for prefix in prefixes])
    ancestors: list[Tensor] = []
    for nodes in torch.arange(len(prefixes)).split(depths.bincount().tolist()):
        above = [ancestors[-1][parents[nodes] - ancestors[-1][0, -1]]] if ancestors else []
        ancestors.append(torch.cat([*above, nodes[:, None]], dim=1))
    tokens = torch.tensor([prefix[-1] for prefix in prefixes])
    return tokens, depths, ancestors, torch.tensor([numbers[text] for text in texts])


class DistilBertLayers(_Layers):
    def __init__(self, tensors: Mapping[str, Tensor], layers: int, heads: int, device: str) -> None:
        prefixes = [f"transformer.layer.{layer}." for layer in range(layers)]
        super().__init__(tensors, ["embeddings.LayerNorm", *prefixes], heads, torch.float32, device)
        self.tokens, self.positions = (tensors[f"embeddings.{kind}_embeddings.weight"] for kind in ("word", "position"))

    def __call__(self, texts: Sequence[Sequence[int]]) -> Tensor:
        """The state at every token, text after text."""
        lengths = [len(text) for text in texts]
        positions = torch.cat([self.positions[:length] for length in lengths])
        states = self.tokens[torch.tensor([token for text in texts for token in text])].float() + positions
        states = self.norm(self.prefixes[0], states.to(self.device), 1e-12)
        for prefix in self.prefixes[1:]:
            parts = (
                self.linear(f"{prefix}attention.{kind}_lin.", states)[None].split(lengths, dim=1) for kind in "qkv"
            )
            attended = torch.cat([self._attend(*text)[0] for text in zip(*parts, strict=True)])
            states = states + self.linear(f"{prefix}attention.out_lin.", attended)
            states = self.norm(f"{prefix}sa_layer_norm", states, 1e-12)
            states = states + self.linear(f"{prefix}ffn.lin2.", gelu(self.linear(f"{prefix}ffn.lin1.", states)))
            states = self.norm(f"{prefix}output_layer_norm", states, 1e-12)
        return states.cpu()

    def _attend(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        """Batch x tokens x width, in and out."""
        by_head = (part.unflatten(2, (self.heads, -1)).transpose(1, 2) for part in (queries, keys, values))
        return scaled_dot_product_attention(*by_head).transpose(1, 2).flatten(2)
