"""Each kind of model, with random weights, against `transformers.generate`."""

import baseline
import pytest
import tiny
import transformers as hf

from coin.models.packed import can_pack

S = tiny.SIZES
T5 = {"vocab_size": tiny.VOCABULARY, "d_model": 32, "d_kv": 8, "d_ff": 64, "num_layers": 2}
TEXT_MODELS = {  # name: (config, whether it can be packed)
    "llama": (lambda: hf.LlamaConfig(**S), True),
    "llama without grouped heads": (lambda: hf.LlamaConfig(**S | {"num_key_value_heads": 4}), True),
    "qwen2": (lambda: hf.Qwen2Config(**S), True),
    "qwen3": (lambda: hf.Qwen3Config(**S, head_dim=16), True),
    "mixtral": (lambda: hf.MixtralConfig(**S, num_local_experts=4), True),
    "mistral, wide window": (lambda: hf.MistralConfig(**S, sliding_window=400), True),
    "mistral, narrow window": (lambda: hf.MistralConfig(**S, sliding_window=16), False),
    "gemma2": (lambda: hf.Gemma2Config(**S, head_dim=8, sliding_window=16), False),
    "lfm2, hybrid": (lambda: hf.Lfm2Config(**S, layer_types=["conv", "full_attention"]), False),
    "gpt2": (lambda: hf.GPT2Config(**S), None),
    "t5": (lambda: hf.T5Config(**T5, num_heads=4, decoder_start_token_id=0), False),
}


def assert_matches_generate(model, questions, settings=tiny.SETTINGS):
    rows = tiny.by_key(model.answer(questions, tiny.PROMPT, settings))
    for question in questions:
        row = rows[question.key]
        (tokens,) = baseline.best_answers(model, [question], tiny.PROMPT, settings)
        assert row["response"] == model.codec.answer(tokens, model.ends)
        assert row["response_tokens"] == len(tokens)
        plain = baseline.plain_logprob(model, question, tiny.PROMPT, settings, tokens)
        assert row["response_logprob"] == pytest.approx(plain, abs=1e-3)


@pytest.mark.parametrize("name", TEXT_MODELS)
def test_text_model_matches_generate(name, tmp_path):
    config, packs = TEXT_MODELS[name]
    model = tiny.load(tiny.save_language_model(tmp_path, config()))
    assert packs in (None, can_pack(model.network, 200))
    assert_matches_generate(model, tiny.QUESTIONS)
