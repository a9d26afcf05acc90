"""Decoding for any other model: a padded row for each live prefix, in the model's own cache.

This serves encoder-decoders, sliding windows and hybrid layers. Prompts and images are still read
once per question; the cache is then copied to the rows that continue them.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from transformers import PreTrainedModel
from transformers.modeling_outputs import BaseModelOutput


def prompt_positions(model: PreTrainedModel, inputs: dict[str, Any]) -> Tensor:
    """From the model's own hook, because images can take positions in three dimensions."""
    return model._prepare_position_ids_for_generation(inputs["input_ids"], inputs)


class RowDecoder:
    """A `search.Decoder`. `inputs` is a tokenizer's or a processor's batch."""

    def __init__(self, model: PreTrainedModel, inputs: dict[str, Any], keep_cache: bool) -> None:
        self.model, self.inputs, self.keep_cache = model, inputs, keep_cache
        self.mask: Tensor = inputs["attention_mask"]

    def start(self) -> Iterator[Tensor]:
        model, tokens = self.model, self.inputs["input_ids"]
        if model.config.is_encoder_decoder:
            self.encoded = model.get_encoder()(**self.inputs).last_hidden_state
            first = model.generation_config.decoder_start_token_id
            yield self._decode(torch.full_like(tokens[:, :1], first), cache=None)
        else:
            positions = prompt_positions(model, self.inputs)
            self.positions = positions[..., -1:]
            yield self._forward(**self.inputs, position_ids=positions, logits_to_keep=1)

    def advance(self, parents: list[int], tokens: list[int]) -> Iterator[Tensor]:
        rows = torch.tensor(parents, device=self.model.device)
        new = torch.tensor(tokens, device=self.model.device)[:, None]
        if parents != list(range(len(self.mask))):
            self.cache.reorder_cache(rows)
        self.mask = self.mask[rows]
        if self.model.config.is_encoder_decoder:
            self.encoded = self.encoded[rows.to(self.encoded.device)]
            yield self._decode(new, self.cache)
        else:
            self.mask = torch.nn.functional.pad(self.mask, (0, 1), value=1)
            self.positions = self.positions[..., rows, :] + 1
            yield self._forward(
                input_ids=new,
                attention_mask=self.mask,
                position_ids=self.positions,
                cache=self.cache,
            )

    def _decode(self, tokens: Tensor, cache: Any) -> Tensor:
        return self._forward(
            decoder_input_ids=tokens,
            encoder_outputs=BaseModelOutput(last_hidden_state=self.encoded),
            attention_mask=self.mask,
            cache=cache,
        )

    def _forward(self, **inputs: Any) -> Tensor:
        output = self.model(**inputs, use_cache=self.keep_cache)
        self.cache = output.get("cache")
        return output.logits[:, -1]
