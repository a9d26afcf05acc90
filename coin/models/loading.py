"""Put a model on a device, and keep it within that device's memory."""

import gc
import logging
import math
import os
import timeit
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, TypeVar

import psutil
import torch
import transformers
from safetensors import SafetensorError
from torch import Tensor

from coin.errors import CoinError
from coin.models.revisions import is_folder
from coin.models.settings import Model

log = logging.getLogger(__name__)
Item = TypeVar("Item")
Result = TypeVar("Result")
OUT_OF_MEMORY = (
    "Out of memory. Use a smaller model, fewer samples, or device=spread to divide it among GPUs."
)


def pick_device(device: str) -> str:
    """`auto` is this process's GPU under `accelerate launch`, else the first one, else the CPU."""
    gpus = torch.cuda.device_count()
    if device in ("auto", "spread"):
        return f"cuda:{int(os.environ.get('LOCAL_RANK', 0)) % gpus}" if gpus else "cpu"
    kind, _, index = device.partition(":")
    present = {"cpu": 1, "cuda": gpus, "mps": torch.mps.device_count()}[kind]
    if int(index or 0) >= present:
        raise CoinError(f"device={device}: this machine has no such device.")
    return device


def pick_dtype(device: str) -> str:
    if not pick_device(device).startswith("cuda"):
        return "float32"
    return "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float16"


def source(model: Model) -> dict[str, Any]:
    """The arguments that every `from_pretrained` of this model takes."""
    revision = None if is_folder(model) else model.revision
    return {"revision": revision, "trust_remote_code": model.trust_remote_code}


@contextmanager
def reading(model: Model) -> Iterator[None]:
    """Around `from_pretrained`: no progress bars of its own, and its failures made short."""
    transformers.logging.disable_progress_bar()
    # Or else, for .bin weights, a thread asks the hub to convert them and fetches a second copy.
    os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"
    try:
        yield
    except (OSError, ValueError, ImportError, SafetensorError) as error:
        cause = " ".join(str(error).split())[:400]
        raise CoinError(f"Cannot load the model {model.name}: {cause}") from error
    except torch.OutOfMemoryError as error:
        raise CoinError(OUT_OF_MEMORY) from error


def load_weights(auto_class: Any, model: Model, device: str) -> transformers.PreTrainedModel:
    log.info("Loading %s (%s, %s)", model.name, model.dtype, pick_device(device))
    placement = "auto" if device == "spread" else pick_device(device)
    with reading(model):
        network, found = auto_class.from_pretrained(
            model.name,
            dtype=model.dtype,
            device_map=placement,
            output_loading_info=True,
            **source(model),
        )
    if missing := sorted(found["missing_keys"]):  # transformers would fill these at random
        raise CoinError(f"{model.name} is the wrong kind of model: it has no {missing[0]}.")
    return tune_for_cpu(network.eval())


def tune_for_cpu(network: torch.nn.Module) -> Any:
    """Send float32 products to oneDNN where it beats torch's default, as on recent AMD cores."""
    for layer in network.modules():
        if type(layer) is torch.nn.Linear:
            weight = layer.weight
            if weight.is_cpu and weight.dtype == torch.float32 and _onednn_is_faster():
                layer.forward = partial(_onednn_linear, weight=weight, bias=layer.bias)  # type: ignore[method-assign]
    return network


def _onednn_linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(input, weight, bias, "none", [], "")


@cache
def _onednn_is_faster() -> bool:
    if not torch.backends.mkldnn.is_available():
        return False
    operands = torch.ones(256, 1024), torch.ones(1024, 1024)
    default, onednn = (
        min(timeit.repeat(partial(product, *operands), number=1, repeat=5))
        for product in (torch.nn.functional.linear, _onednn_linear)
    )
    return 1.25 * onednn < default


def free_memory(device: torch.device) -> int:
    if device.type != "cuda":
        return psutil.virtual_memory().available
    idle = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + idle


def release_memory() -> None:
    gc.collect()
    torch.cuda.empty_cache()


def in_batches(
    items: Sequence[Item],
    size_at: Callable[[Item], int],
    work: Callable[[list[Item]], Iterator[dict[int, Result]]],
) -> Iterator[list[tuple[Item, Result]]]:
    """Run `work`, which yields finished results by place in the batch, over `items` in order.

    A batch is sized for its first item, so give the largest first. When memory runs out, batches
    are halved from then on, and only the unfinished items are run again.
    """
    waiting, halvings = list(reversed(items)), 0
    while waiting:
        most = max(1, size_at(waiting[-1]) >> halvings)
        size = math.ceil(len(waiting) / math.ceil(len(waiting) / most))  # no short last batch
        batch = [waiting.pop() for _ in range(size)]
        unfinished = dict(enumerate(batch))
        try:
            for finished in work(batch):
                yield [(unfinished.pop(place), result) for place, result in finished.items()]
        except (RuntimeError, MemoryError) as error:
            if not _is_out_of_memory(error):
                raise
            if size == 1:
                raise CoinError(OUT_OF_MEMORY) from error
        if unfinished:  # outside the handler, whose traceback would hold on to the tensors
            log.warning("Out of memory with a batch of %d: halving it.", size)
            halvings += (most // size).bit_length()
            waiting += reversed(unfinished.values())
            release_memory()


def _is_out_of_memory(error: Exception) -> bool:
    on_cpu = "can't allocate memory" in str(error)
    return on_cpu or isinstance(error, torch.OutOfMemoryError | MemoryError)
