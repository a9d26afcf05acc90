import subprocess
import sys
from pathlib import Path

import pytest
import tiny
import torch

SCRIPT = Path(__file__).parents[2] / "scripts/gpu_check.py"
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def test_the_gpu_script_runs_and_finds_generates_answers():
    options = ["--shape=tiny", f"--device={DEVICE}", "--questions=6"]
    printed = subprocess.check_output([sys.executable, SCRIPT, *options], text=True)
    assert "float32, 2 layers: 6 of 6 responses equal" in printed


@pytest.mark.skipif(DEVICE == "cpu", reason="needs a GPU")
@pytest.mark.parametrize("device", ["auto", "spread"])
def test_a_gpu_gives_the_cpus_answers_in_float32(language_model, device):
    found, expected = (
        tiny.by_key(
            tiny.load(language_model, device=d).answer(tiny.QUESTIONS, tiny.PROMPT, tiny.SETTINGS)
        )
        for d in (device, "cpu")
    )
    for key, row in expected.items():
        assert (found[key]["response"], found[key]["samples"]) == (row["response"], row["samples"])
        assert found[key]["sample_logprobs"] == pytest.approx(row["sample_logprobs"], abs=1e-3)
