"""Tuning bias in selective answering: what choosing or fitting a score does to the promise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri
from tqdm import tqdm

from coin.errors import CoinError
from coin.selective.bounds import Flags, Floats
from coin.selective.inputs import as_share
from coin.selective.logistic import fit_weights
from coin.selective.rules import Ranked, certified
from coin.selective.several import FITTED_SHARE, best_scores, should_combine
from coin.selective.trials import CELLS_PER_BATCH


@dataclass(frozen=True)
class Population:
    """Answers with K equally good Gaussian scores, so that any threshold's true risk is known."""

    error_rate: float = 0.3
    auroc: float = 0.75
    """Of each score alone."""
    correlation: float = 0.5
    """Between two scores, among the right answers and among the wrong ones."""

    @property
    def shift(self) -> float:
        """How far wrong answers score above right ones, in standard deviations."""
        return math.sqrt(2) * ndtri(self.auroc)

    def draw(self, draws: int, n: int, k: int, rng: np.random.Generator) -> tuple[Floats, Flags]:
        """Scores shaped draws × K × n, and labels shaped draws × n."""
        correct = rng.random((draws, n)) >= self.error_rate
        shared = math.sqrt(self.correlation) * rng.standard_normal((draws, n))
        own = math.sqrt(1 - self.correlation) * rng.standard_normal((draws, k, n))
        return own + (shared + self.shift * ~correct)[:, None], correct

    def risk_and_power(self, weights: Floats, thresholds: Floats) -> tuple[Floats, Floats]:
        """The truth about accepting when weights · scores ≤ threshold; NaN and 0 without one."""
        total, squares = weights.sum(axis=-1), (weights**2).sum(axis=-1)
        spread = np.sqrt(self.correlation * total**2 + (1 - self.correlation) * squares)
        power = ndtr(thresholds / spread)
        wrong = self.error_rate * ndtr((thresholds - self.shift * total) / spread)
        return wrong / (wrong + (1 - self.error_rate) * power), np.nan_to_num(power)


def tuning_study(
    sizes: Sequence[int] = (200, 1000, 3000),
    scores: Sequence[int] = (1, 2, 5, 20, 50),
    draws: int = 400,
    alpha: float = 0.2,
    delta: float = 0.05,
    seed: int = 0,
    population: Population = Population(),
) -> pd.DataFrame:
    """Simulate ways to use K scores on n labelled rows; each ends in the certified rule.

    Returns one row per method, n and K, with the columns

    - `method`: `best_same` certifies all K scores at δ and keeps the one that accepts most;
      `best_holdout` chooses so on 30% of the rows and calibrates on the rest; `best_split_delta`
      is `best_same` at δ/K. `combination_same` fits d = K logistic weights and calibrates on the
      same rows; `combination_holdout` fits on 30% and calibrates on the rest. `certify` is
      whichever of `best_split_delta` and `combination_holdout` `coin.certify` takes at this n and
      K. Only the two `_same` methods lack a guarantee. All see the same draws.
    - `n`, `scores` (K, and so d), `alpha`, `delta`.
    - `violation`, `violation_se`: the share of draws whose true risk exceeds α, and its standard
      error. The promise is `violation` ≤ δ.
    - `power`: the true share of right answers accepted, averaged over all draws.
    """
    alpha, delta = as_share(alpha, "alpha"), as_share(delta, "delta")
    if min(sizes, default=0) < 10 or min(scores, default=0) < 1 or draws < 1:
        raise CoinError("The study needs sizes of at least 10, and at least one score and draw.")
    rows = []
    for n, k in tqdm(list(product(sizes, scores)), "Selective tuning bias", disable=None):
        rng, batch = np.random.default_rng([seed, n, k]), max(1, CELLS_PER_BATCH // (n * k))
        batches = [
            _strategies(*population.draw(min(batch, draws - done), n, k, rng), alpha, delta)
            for done in range(0, draws, batch)
        ]
        for method in batches[0]:
            weights, thresholds = map(
                np.concatenate, zip(*(b[method] for b in batches), strict=True)
            )
            risk, power = population.risk_and_power(weights, thresholds)
            violation = np.mean(risk > alpha)
            se = math.sqrt(violation * (1 - violation) / draws)
            rows.append((method, n, k, alpha, delta, violation, se, power.mean()))
    columns = ["method", "n", "scores", "alpha", "delta", "violation", "violation_se", "power"]
    return pd.DataFrame(rows, columns=columns)


def _strategies(
    scores: Floats, correct: Flags, alpha: float, delta: float
) -> dict[str, tuple[Floats, Floats]]:
    """The weights and the threshold that each method arrives at, in each draw."""
    _, k, n = scores.shape
    cut = round(FITTED_SHARE * n)  # Simulated rows are in random order already.
    everything, first, rest = slice(None), slice(cut), slice(cut, None)

    def rank(rows: slice) -> Ranked:
        return Ranked.sort(scores[..., rows], correct[:, None, rows])

    def choose(calibration: Ranked, level: float) -> tuple[Floats, Floats]:
        best, thresholds = best_scores(calibration, k, alpha, level)
        return np.eye(k)[best], thresholds

    def fit(rows: slice) -> Floats:
        pairs = zip(scores, correct, strict=True)
        return np.array([fit_weights(x.T[rows], y[rows]) for x, y in pairs])

    def calibrate(weights: Floats, rows: slice) -> tuple[Floats, Floats]:
        combined = np.einsum("dk,dkn->dn", weights, scores[..., rows])
        return weights, certified(Ranked.sort(combined, correct[:, rows]), alpha, delta)

    ranked = rank(everything)
    found = {
        "best_same": choose(ranked, delta),
        "best_holdout": calibrate(choose(rank(first), delta)[0], rest),
        "best_split_delta": choose(ranked, delta / k),
        "combination_same": calibrate(fit(everything), everything),
        "combination_holdout": calibrate(fit(first), rest),
    }
    taken = "combination_holdout" if should_combine(n, k) else "best_split_delta"
    return found | {"certify": found[taken]}
