"""How much memory and disk a model takes, from its config alone."""

from pathlib import Path
from typing import NamedTuple

import torch
import transformers
from huggingface_hub import try_to_load_from_cache

from coin.models.loading import reading, source
from coin.models.revisions import is_folder
from coin.models.settings import Model


class Footprint(NamedTuple):
    memory: int
    download: int
    """0 once the weights are on this machine."""


def gpu_memory() -> list[int]:
    gpus = range(torch.cuda.device_count())
    return [torch.cuda.get_device_properties(gpu).total_memory for gpu in gpus]


def measure(model: Model) -> Footprint:
    with reading(model):
        config = transformers.AutoConfig.from_pretrained(model.name, **source(model))
        with torch.device("meta"):
            parameters = transformers.AutoModel.from_config(config).num_parameters()
    text = config.get_text_config()
    if not getattr(config, "tie_word_embeddings", True):  # AutoModel has no output layer
        parameters += text.vocab_size * text.hidden_size
    stored = (config.dtype or torch.float32).itemsize
    download = 0 if _is_here(model) else parameters * stored
    return Footprint(parameters * getattr(torch, model.dtype).itemsize, download)


def _is_here(model: Model) -> bool:
    if is_folder(model):
        return True
    snapshot = Path(
        str(try_to_load_from_cache(str(model.name), "config.json", revision=model.revision))
    )
    return any(path.suffix in (".safetensors", ".bin") for path in snapshot.parent.iterdir())
