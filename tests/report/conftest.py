import numpy as np
import pandas as pd
import pytest

from coin.report import Results
from coin.selective import run_trials


def _tables(
    model="acme/small",
    dataset="demo",
    scores=("pe",),
    splits=(0.5,),
    alphas=(0.02, 0.2, 0.3),
    methods=("coin_cp", "coin_hfd", "ca", "certified"),
    questions=600,
    seed=0,
    **attrs,
):
    """Answers whose chance of being wrong is the first score; later scores are noisier."""
    rng = np.random.default_rng(7)
    risk = rng.random(questions) ** 2
    correct = rng.random(questions) > risk
    responses = pd.DataFrame(
        {
            "model": model,
            "dataset": dataset,
            "question": [f"Question {i}?" for i in range(questions)],
            "answer": [["right"]] * questions,
            "response": np.where(correct, "right", "wrong"),
            "samples": [["right", "wrong"]] * questions,
            "correct": correct,
            **{name: risk + i * rng.random(questions) for i, name in enumerate(scores)},
        }
    )
    trials = pd.concat(
        run_trials(responses[name], correct, alphas, methods, 10, split, 0.05, seed).assign(
            model=model, dataset=dataset, uncertainty=name
        )
        for name in scores
        for split in splits
    ).reset_index(drop=True)
    facts = {"format": 1, "experiment": None, "judge": "match", "samples": 10, "delta": 0.05}
    responses.attrs = trials.attrs = facts | attrs
    return responses, trials


@pytest.fixture
def tables():
    return _tables


@pytest.fixture
def run():
    return lambda **settings: Results.of_run(*_tables(**settings))


@pytest.fixture
def save_run(tmp_path):
    def save(name, **settings):
        folder = tmp_path / name
        folder.mkdir(parents=True)
        responses, trials = _tables(**settings)
        responses.to_parquet(folder / "responses.parquet")
        trials.to_parquet(folder / "trials.parquet")
        return folder

    return save
