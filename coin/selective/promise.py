"""From labelled scores to a certificate."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from coin.errors import CoinError
from coin.selective.advice import more_rows, score_hints, size_hints, smallest_alpha
from coin.selective.certificate import Certificate
from coin.selective.inputs import Direction, NamedScores, as_labels, as_scores, as_share, sign
from coin.selective.logistic import fit_weights, weighted_sum
from coin.selective.rules import Ranked
from coin.selective.several import best_scores, should_combine, split_rows


def certify(
    uncertainty: ArrayLike | NamedScores,
    correct: ArrayLike,
    alpha: float,
    delta: float = 0.05,
    *,
    direction: Direction | Mapping[str, Direction] = "uncertainty",
) -> Certificate:
    """Find a threshold at which, with probability 1 − δ, at most α of accepted answers are wrong.

    The rows must be independent draws of the questions to come. `uncertainty` is one score per
    answer, or a DataFrame or dict of K named scores; `direction` is one for all, or one per name.
    Several scores either share δ, and the best is kept, or are combined on rows that then do not
    calibrate. Only n and K decide which.
    """
    alpha, delta, labels = as_share(alpha, "alpha"), as_share(delta, "delta"), as_labels(correct)
    columns = _columns(uncertainty)
    names = sorted(columns)
    signs = [sign(direction.get(n) if isinstance(direction, Mapping) else direction) for n in names]
    scores = np.column_stack([as_scores(columns[n], n or "scores", len(labels)) for n in names])
    scores *= signs
    hints = [
        hint
        for name, column in zip(names, scores.T, strict=True)
        for hint in score_hints(f"The score {name}".strip(), column, labels)
    ]

    # Each option is a weighted sum of the user's columns, and the way in which that sum points.
    options = [({n: 1.0} if n else {}, s) for n, s in zip(names, signs, strict=True)]
    total = len(labels)
    if should_combine(*scores.shape):
        fitted, held_out = split_rows(scores, labels)
        weights = fit_weights(scores[fitted], labels[fitted])
        scores, labels = weighted_sum(scores[held_out], weights)[:, None], labels[held_out]
        options = [(dict(zip(names, (weights * signs).tolist(), strict=True)), 1)]

    calibration, level = Ranked.sort(scores.T, labels), delta / len(options)
    best, threshold = (a.item() for a in best_scores(calibration, len(options), alpha, level))
    accepted = scores[:, best] <= threshold
    chosen, factor = options[best]
    certificate = Certificate(
        threshold=None if math.isnan(threshold) else factor * threshold + 0.0,
        alpha=alpha,
        delta=delta,
        direction="uncertainty" if factor == 1 else "confidence",
        weights=chosen,
        rows=len(labels),
        accepted=int(accepted.sum()),
        wrong=int((accepted & ~labels).sum()),
        fitted_rows=total - len(labels),
        hints=(*hints, *size_hints(len(labels), alpha, level)),
    )
    if certificate.threshold is not None:
        return certificate
    more = more_rows(calibration, alpha, level)
    return replace(
        certificate,
        smallest_alpha=smallest_alpha(calibration, alpha, level),
        more_labels=more and math.ceil(more * total / len(labels)),
    )


def _columns(scores: ArrayLike | NamedScores) -> dict[str, ArrayLike]:
    """The scores by name. A single plain score has the empty name."""
    if not isinstance(scores, pd.DataFrame | Mapping):
        return {"": scores}
    names = list(scores)
    if (
        not names
        or len(set(names)) < len(names)
        or not all(isinstance(n, str) and n for n in names)
    ):
        raise CoinError(f"The scores are named {names}; expected one or more distinct text names.")
    return {name: scores[name] for name in names}
