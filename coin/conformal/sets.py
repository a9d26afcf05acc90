"""Split conformal prediction.

A score takes each row's probabilities `p`, sorted from the largest down, and a column `u` of
uniform noise. It returns S for the label at every rank r = 1, 2, ...; larger is less plausible.
"""

import math
from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from coin.conformal.inputs import Floats, Labels, as_labels, as_logits
from coin.errors import CoinError

Score = Callable[[Floats, Floats], Floats]
Sets = NDArray[np.bool_]


def thr(p: Floats, u: Floats) -> Floats:
    """1 − p_r (Sadinle et al. 2019) less the 1, which changes no set but would tie all tiny p."""
    return -p


def aps(p: Floats, u: Floats) -> Floats:
    """Σ_{j<r} p_j + u·p_r (Romano et al. 2020)."""
    return p.cumsum(axis=1) - (1 - u) * p


def raps(p: Floats, u: Floats, penalty: float = 0.01, k_reg: int = 1) -> Floats:
    """APS + λ·max(r − k_reg, 0), with λ the penalty (Angelopoulos et al. 2021)."""
    r = np.arange(1, p.shape[1] + 1)
    return aps(p, u) + penalty * np.maximum(r - k_reg, 0)


def saps(p: Floats, u: Floats, penalty: float = 0.2) -> Floats:
    """u·p_1 if r = 1, else p_1 + (r − 2 + u)·λ, with λ the penalty (Huang et al. 2024)."""
    r, top = np.arange(1, p.shape[1] + 1), p[:, :1]
    scores = (top + u * penalty) + (r - 2) * penalty
    scores[:, :1] = u * top
    return scores


def sorted_probabilities(logits: Floats) -> Floats:
    """The softmax, largest first. In float32, a confident model's scores would tie."""
    descending = np.sort(logits, axis=1)[:, ::-1]
    p = np.exp(np.subtract(descending, descending[:, :1], dtype=np.float64))
    p /= p.sum(axis=1, keepdims=True)
    return p


def label_positions(logits: Floats, labels: Labels) -> Labels:
    """Each label's rank less one. Of tied classes, the one with the lower index ranks first."""
    own = at(logits, labels)[:, None]
    tied_before = (logits == own) & (np.arange(logits.shape[1]) < labels[:, None])
    return np.count_nonzero((logits > own) | tied_before, axis=1)


def at(values: NDArray[Any], columns: Labels) -> NDArray[Any]:
    """One value from each row."""
    return values[np.arange(len(values)), columns]


def threshold(scores: Floats, alpha: float) -> float:
    """τ: the k-th smallest calibration score, k = ⌈(n + 1)(1 − α)⌉, or ∞ where k > n."""
    if not 0 < alpha < 1:
        raise CoinError(f"alpha is {alpha}; expected a number between 0 and 1, such as 0.1.")
    # In floats, 10 × (1 − 0.7) is just over 3 and would round up to 4.
    k = math.ceil((len(scores) + 1) * (1 - Fraction(str(alpha))))
    return math.inf if k > len(scores) else float(np.partition(scores, k - 1)[k - 1])


def prediction_sets(
    calibration_logits: Iterable[Any],
    calibration_labels: Iterable[Any],
    logits: Iterable[Any],
    alpha: float = 0.1,
    score: Score = thr,
    seed: int = 0,
) -> Sets:
    """For each row of `logits`, a mask of classes that holds the label with chance ≥ 1 − α."""
    known, new = as_logits(calibration_logits), as_logits(logits)
    labels = as_labels(calibration_labels, known)
    if known.shape[1] != new.shape[1]:
        raise CoinError(
            f"The calibration logits have {known.shape[1]} classes but the new ones {new.shape[1]}."
        )
    rng = np.random.default_rng(seed)
    known_scores = score(sorted_probabilities(known), rng.random((len(known), 1)))
    tau = threshold(at(known_scores, label_positions(known, labels)), alpha)
    by_rank = score(sorted_probabilities(new), rng.random((len(new), 1))) <= tau
    sets = np.empty_like(by_rank)
    np.put_along_axis(sets, np.argsort(-new, axis=1, kind="stable"), by_rank, axis=1)
    return sets


def coverage(sets: Sets, labels: ArrayLike) -> float:
    """The share of sets that hold their label."""
    return float(at(sets, as_labels(np.asarray(labels), sets)).mean())


def mean_size(sets: Sets) -> float:
    """The mean number of classes in a set."""
    return np.count_nonzero(sets) / len(sets)
