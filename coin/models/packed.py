"""Decoding for plain attention decoders: no padding, and no prefix computed or stored twice.

The live tokens of many questions go through the model's own forward pass as one long sequence.
Only attention is ours. Every token's keys and values are written once, to a slot of one pool;
a question's tokens then gather the slots of their prompt and ancestors, and attend together.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import AttentionInterface, PreTrainedModel

Ints = NDArray[np.int64]
ATTENTION = "coin_tree"


def can_pack(model: PreTrainedModel, length: int) -> bool:
    """Whether, up to `length` tokens, the model declares nothing but plain causal attention."""
    config = model.config
    layers = set(getattr(config, "layer_types", None) or ["full_attention"])
    return (
        model.is_backend_compatible()
        and model._supports_sdpa  # not so with attention sinks
        and not (config.is_encoder_decoder or config.sub_configs)
        and layers <= {"full_attention", "sliding_attention"}
        and (getattr(config, "sliding_window", None) or length) >= length
        and not getattr(config, "attn_logit_softcapping", None)
        and not getattr(config, "num_kv_shared_layers", None)
    )


@dataclass
class Pool:
    """Keys and values by slot. It outlives a batch, so that a run reads its instruction once."""

    layers: dict[Any, tuple[Tensor, Tensor]] = field(default_factory=dict)
    size: int = 0
    held: Sequence[int] = ()
    """The tokens in the first slots: the last batch's first prompt."""

    def write(self, layer: Any, slots: slice, *states: Tensor) -> tuple[Tensor, Tensor]:
        keys, values = self.layers.get(layer) or (states[0][:0], states[1][:0])
        if len(keys) < slots.stop:
            spare = 2 * self.size - len(keys)
            keys, values = (
                torch.cat([s, s.new_zeros(spare, *s.shape[1:])]) for s in (keys, values)
            )
            self.layers[layer] = keys, values
        keys[slots], values[slots] = states
        return keys, values


@dataclass(frozen=True)
class _Tree:
    """One forward pass, laid out as a grid with a lane for each question."""

    pool: Pool
    slots: slice  # where the new tokens go in the pool
    queries: Tensor  # (lanes, width): the new tokens of each lane, padded
    real: Tensor  # (tokens,): where each new token sits in the flattened grid
    visible: Tensor  # (lanes, length): the slots that each lane reads
    mask: Tensor  # (lanes, 1, width, length): which of those each token may see


def _attend(
    module: torch.nn.Module, query: Tensor, key: Tensor, value: Tensor, _: None, **options: Any
) -> tuple[Tensor, None]:
    tree: _Tree = options["tree"]
    query, key, value = (states[0].transpose(0, 1) for states in (query, key, value))
    keys, values = tree.pool.write(module, tree.slots, key, value)

    def gather(states: Tensor, index: Tensor) -> Tensor:
        picked = states.index_select(0, index.flatten().to(states.device))
        return picked.unflatten(0, index.shape).transpose(1, 2)

    # The heads that share a key head become more queries of that head, so keys are not repeated.
    lanes, width = tree.queries.shape
    grouped = gather(query, tree.queries).reshape(lanes, key.shape[1], -1, query.shape[-1])
    attended = torch.nn.functional.scaled_dot_product_attention(
        grouped,
        gather(keys, tree.visible),
        gather(values, tree.visible),
        attn_mask=tree.mask.to(query.device).repeat(1, 1, grouped.shape[2] // width, 1),
        scale=options.get("scaling"),
    )
    by_token = attended.reshape(lanes, query.shape[1], width, -1).transpose(1, 2).flatten(0, 1)
    return by_token.index_select(0, tree.real.to(query.device))[None], None


AttentionInterface.register(ATTENTION, _attend)


class PackedDecoder:
    """A `search.Decoder`. Sorted prompts share the most; a pass holds about `block` tokens."""

    def __init__(
        self, model: PreTrainedModel, pool: Pool, prompts: Sequence[Sequence[int]], block: int
    ) -> None:
        self.model, self.pool, self.prompts, self.block = model, pool, prompts, block
        self.lengths = np.array([len(prompt) for prompt in prompts])
        self.prompt_slots = np.zeros((len(prompts), self.lengths.max()), dtype=np.int64)
        self.questions = np.arange(len(prompts))  # of each row
        self.paths = np.zeros((len(prompts), 0), dtype=np.int64)  # each row's slots past the prompt

    def start(self) -> Iterator[Tensor]:
        # A prompt borrows the slots of whatever it shares with the one before it.
        before = [self.pool.held, *self.prompts[:-1]]
        shared = np.array([_shared(*pair) for pair in zip(before, self.prompts, strict=True)])
        widths = self.lengths - shared
        firsts = shared[0] + widths.cumsum() - widths
        slots = np.arange(shared[0])
        for question, (kept, first, width) in enumerate(zip(shared, firsts, widths, strict=True)):
            slots = np.concatenate([slots[:kept], np.arange(first, first + width)])
            self.prompt_slots[question, : len(slots)] = slots
        self.pool.held, self.pool.size = (), int(shared[0] + widths.sum())

        for lanes in _blocks(widths, self.block):
            tokens = [token for q in lanes for token in self.prompts[q][shared[q] :]]
            length = self.lengths[lanes].max()
            positions = shared[lanes, None] + np.arange(widths[lanes].max())
            causal = np.arange(length) <= positions[:, :, None]
            last = (widths[lanes].cumsum() - 1).tolist()  # a list suits the output layer's device
            visible = self.prompt_slots[lanes, :length]
            yield self._forward(
                tokens, firsts[lanes[0]], widths[lanes], positions, visible, causal, last
            )
            self.pool.held = self.prompts[0]

    def advance(self, parents: list[int], tokens: list[int]) -> Iterator[Tensor]:
        slots = self.pool.size + np.arange(len(tokens))
        self.pool.size += len(tokens)
        self.questions = self.questions[parents]
        self.paths = np.column_stack([self.paths[parents], slots])
        depth = self.paths.shape[1]
        questions, firsts, widths = np.unique(self.questions, return_index=True, return_counts=True)

        for lanes in _blocks(widths, self.block):
            # A lane reads its prompt, then the paths of its rows side by side.
            first, width = firsts[lanes[0]], widths[lanes].max()
            lengths = self.lengths[questions[lanes], None]
            prompts = self.prompt_slots[questions[lanes], : lengths.max()]
            paths = self.paths[first + _grid(widths[lanes])].reshape(len(lanes), -1)
            in_prompt = (np.arange(lengths.max()) < lengths)[:, None].repeat(width, axis=1)
            own_path = np.eye(width, dtype=bool).repeat(depth, axis=1)[None].repeat(len(lanes), 0)
            yield self._forward(
                tokens[first : first + widths[lanes].sum()],
                slots[first],
                widths[lanes],
                (lengths + depth - 1).repeat(width, axis=1),
                np.concatenate([prompts, paths], axis=-1),
                np.concatenate([in_prompt, own_path], axis=-1),
            )

    def _forward(
        self,
        tokens: list[int],
        first_slot: int,
        widths: Ints,
        positions: Ints,
        visible: Ints,
        mask: NDArray[np.bool_],
        logits_to_keep: list[int] | int = 0,
    ) -> Tensor:
        def put(array: Any) -> Tensor:
            return torch.as_tensor(array, device=self.model.device)

        real = np.flatnonzero(np.arange(widths.max()) < widths[:, None])
        slots = slice(int(first_slot), int(first_slot) + len(tokens))
        additive = torch.where(put(mask)[:, None], 0.0, -torch.inf).to(self.model.dtype)
        return self.model(
            input_ids=put([tokens]),
            position_ids=put(positions.ravel()[real])[None],
            use_cache=False,
            logits_to_keep=logits_to_keep,
            tree=_Tree(self.pool, slots, put(_grid(widths)), put(real), put(visible), additive),
        ).logits[0]


def _shared(before: Sequence[int], prompt: Sequence[int]) -> int:
    """How many first tokens are the same. The last is always computed: its logits are needed."""
    limit = min(len(before), len(prompt) - 1)
    return next((index for index in range(limit) if before[index] != prompt[index]), limit)


def _grid(widths: Ints) -> Ints:
    """Number the lanes' tokens in order, padding a short lane with its last one."""
    firsts = widths.cumsum() - widths
    return firsts[:, None] + np.minimum(np.arange(widths.max()), widths[:, None] - 1)


def _blocks(widths: Ints, block: int) -> list[Ints]:
    """Split the lanes into runs of about equal size, `block` tokens or so each."""
    total = widths.sum()
    part = (widths.cumsum() - 1) * max(1, round(total / block)) // total
    return np.split(np.arange(len(widths)), np.flatnonzero(np.diff(part)) + 1)
