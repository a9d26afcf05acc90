"""Check what a caller passes in, and turn it into arrays."""

from collections.abc import Mapping
from numbers import Real
from typing import Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from coin.errors import CoinError
from coin.selective.bounds import Flags, Floats

Direction = Literal["uncertainty", "confidence"]
NamedScores = pd.DataFrame | Mapping[str, ArrayLike]


def as_share(value: float, name: str) -> float:
    if not isinstance(value, Real) or not 0 < value < 1:
        raise CoinError(f"{name} is {value!r}; expected a number between 0 and 1, such as 0.1.")
    return float(value)


def as_numbers(values: ArrayLike, name: str, expected: str = "finite numbers") -> Floats:
    try:
        numbers = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise CoinError(f"'{name}' must hold {expected} ({error}).") from None
    if not (finite := np.isfinite(numbers)).all():
        first = np.argwhere(np.atleast_1d(~finite))[0][0]
        raise CoinError(f"'{name}' is missing or infinite at index {first}; expected {expected}.")
    return numbers


def as_labels(correct: ArrayLike) -> Flags:
    labels = as_numbers(correct, "correct", "true/false or 1/0")
    if labels.ndim != 1 or not len(labels):
        raise CoinError(f"'correct' has shape {labels.shape}; expected one label per answer.")
    if len(odd := np.flatnonzero((labels != 0) & (labels != 1))):
        raise CoinError(
            f"'correct' is {labels[odd[0]]:g} at index {odd[0]}; expected true/false or 1/0."
        )
    return labels == 1


def as_scores(values: ArrayLike, name: str, rows: int) -> Floats:
    scores = as_numbers(values, name)
    if scores.shape != (rows,):
        raise CoinError(
            f"'{name}' has shape {scores.shape}, but there are {rows} labels; "
            "expected one score per label."
        )
    return scores


def as_labelled(uncertainty: ArrayLike, correct: ArrayLike) -> tuple[Floats, Flags]:
    labels = as_labels(correct)
    return as_scores(uncertainty, "uncertainty", len(labels)), labels


def sign(direction: str | None) -> int:
    """The factor that turns a score into one where larger means less sure."""
    if direction not in get_args(Direction):
        raise CoinError(
            f"direction is {direction!r}; expected 'uncertainty' (larger is less sure) "
            "or 'confidence' (larger is surer) for each score."
        )
    return 1 if direction == "uncertainty" else -1
