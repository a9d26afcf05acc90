"""Convert a SmolLM2 chat model from the hub to a float32 GGUF file, for llama-server."""

import argparse
import json
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import safe_open


def write_architecture(out: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    for field, write in {
        "hidden_size": out.add_embedding_length,
        "intermediate_size": out.add_feed_forward_length,
        "max_position_embeddings": out.add_context_length,
        "num_attention_heads": out.add_head_count,
        "num_hidden_layers": out.add_block_count,
        "num_key_value_heads": out.add_head_count_kv,
        "rms_norm_eps": out.add_layer_norm_rms_eps,
        "rope_theta": out.add_rope_freq_base,
    }.items():
        write(config[field])


def write_vocabulary(out: gguf.GGUFWriter, model: str) -> None:
    """Byte-level BPE, which GGUF calls "gpt2". The chat template writes its own start token."""
    tokenizer = Path(hf_hub_download(model, "tokenizer.json"))
    content = json.loads(tokenizer.read_bytes())
    ids, added = content["model"]["vocab"], {token["content"] for token in content["added_tokens"]}
    tokens = sorted(ids, key=ids.get)
    kinds = [gguf.TokenType["CONTROL" if token in added else "NORMAL"] for token in tokens]
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(tokens)
    out.add_token_types(kinds)
    out.add_add_bos_token(False)
    for file in ("config.json", "tokenizer_config.json"):  # SpecialVocab reads the three together
        hf_hub_download(model, file)
    gguf.SpecialVocab(tokenizer.parent, load_merges=True).add_to_gguf(out, quiet=True)


def write_weights(out: gguf.GGUFWriter, model: str, config: dict[str, Any]) -> None:
    renamed = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    width = config["hidden_size"] // config["num_attention_heads"]
    # RoPE pairs row i of a head with row i + width / 2 on the hub, and with row i + 1 in llama.cpp.
    paired = np.arange(width).reshape(2, -1).ravel(order="F")
    with safe_open(hf_hub_download(model, "model.safetensors"), "pt") as weights:
        for name in weights.offset_keys():
            weight = weights.get_tensor(name).float().numpy()
            if name.endswith(("q_proj.weight", "k_proj.weight")):
                weight = weight[np.arange(len(weight)).reshape(-1, width)[:, paired].ravel()]
            out.add_tensor(f"{renamed[name.removesuffix('.weight')]}.weight", weight)


def convert(model: str, output: Path) -> None:
    config = json.loads(Path(hf_hub_download(model, "config.json")).read_bytes())
    out = gguf.GGUFWriter(output, "llama", use_temp_file=True)  # one tensor in memory at a time
    write_architecture(out, config)
    write_vocabulary(out, model)
    write_weights(out, model, config)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="such as HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("output", type=Path)
    convert(**vars(parser.parse_args()))
