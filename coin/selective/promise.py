"""From labelled scores to a certificate."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from coin.errors import CoinError
from coin.selective.advice import more_rows, score_hints, size_hints, smallest_alpha
from coin.selective.bounds import Flags, Floats
from coin.selective.certificate import Certificate
from coin.selective.inputs import Direction, NamedScores, as_labels, as_scores, as_share, sign
from coin.selective.rules import Ranked
from coin.selective.several import best_scores, combine, fit_combination, should_combine, split_rows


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
    if not isinstance(direction, Mapping):
        direction = dict.fromkeys(names, direction)
    signs = np.array([[sign(direction.get(name))] for name in names])
    scores = np.array([as_scores(columns[name], name or "scores", len(labels)) for name in names])
    uncertainties = signs * scores
    hints = [
        hint
        for name, score in zip(names, uncertainties, strict=True)
        for hint in score_hints(f"The score {name}".strip(), score, labels)
    ]

    if should_combine(len(labels), len(names)):
        fitted, held_out = split_rows(scores, labels)
        weights, knots = fit_combination(scores[:, fitted], labels[fitted])
        combined = combine(scores[:, held_out], weights, knots)
        _, certificate = _certify_best(combined[None], labels[held_out], alpha, delta)
        more = certificate.more_labels
        certificate = replace(
            certificate,
            scores=tuple(names),
            weights=tuple(weights.tolist()),
            knots=tuple(map(tuple, knots.tolist())),
            fitted_rows=len(fitted),
            more_labels=more and math.ceil(more * len(labels) / len(held_out)),
        )
    else:
        best, certificate = _certify_best(uncertainties, labels, alpha, delta)
        name, threshold = names[best], certificate.threshold
        certificate = replace(
            certificate,
            scores=(name,) if name else (),
            direction=direction[name],
            threshold=None if threshold is None else threshold * sign(direction[name]) + 0.0,
        )
    return replace(certificate, hints=(*hints, *certificate.hints))


def _certify_best(
    uncertainties: Floats, correct: Flags, alpha: float, delta: float
) -> tuple[int, Certificate]:
    """Share δ among K × n uncertainties; return the best one's index and its certificate."""
    k, n = uncertainties.shape
    calibration, level = Ranked.sort(uncertainties, correct), delta / k
    (best,), (threshold,) = best_scores(calibration, k, alpha, level)
    accepted, refused = uncertainties[best] <= threshold, math.isnan(threshold)
    return best, Certificate(
        threshold=None if refused else float(threshold),
        alpha=alpha,
        delta=delta,
        direction="uncertainty",
        scores=(),
        rows=n,
        accepted=int(accepted.sum()),
        wrong=int((accepted & ~correct).sum()),
        hints=tuple(size_hints(n, alpha, level)),
        smallest_alpha=smallest_alpha(calibration, alpha, level) if refused else None,
        more_labels=more_rows(calibration, alpha, level) if refused else None,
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
