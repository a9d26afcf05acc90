"""Tuning bias (Zeng et al. 2025): the coverage gap added by tuning on the calibration rows."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Annotated, Any, Literal, get_args

import numpy as np
import pandas as pd
from pydantic import Field

from coin.conformal import grids, scaling, sets
from coin.conformal.inputs import Floats, Labels
from coin.errors import CoinError

Method = Literal[
    "temperature_scaling",
    "vector_scaling",
    "partial_vector_scaling",
    "conftr_order_preserving",
    "conftr",
    "raps",
    "saps",
    "score_aggregation",
]

GRID_SIZES: dict[Method, int] = {
    "raps": len(grids.PENALTIES),
    "saps": len(grids.PENALTIES),
    "score_aggregation": len(grids.SIMPLEX),
}
MEASURES = [
    *["covgap_same", "covgap_holdout", "bias", "bias_se"],
    *["coverage_same", "coverage_holdout", "size_same", "size_holdout"],
]
SIZES = (10, 20, 50, 100, 200, 500, 1000, 2000, 3000, 5000)
BLOCK = 50_000  # Logits scored at a time: few enough to stay in the processor's cache.


@dataclass(frozen=True)
class StudyConfig:
    methods: Sequence[Method] | None  # None: all.
    sizes: Sequence[int] | None  # None: five that fit the input.
    free_classes: Sequence[int] | None  # For partial vector scaling. None: 10%, 25%, 50% and 75%.
    runs: Annotated[int, Field(ge=1)]
    alpha: Annotated[float, Field(gt=0, lt=1)]
    score: Literal["thr", "aps", "raps", "saps"]  # For the methods that do not tune the score.
    conftr_steps: Annotated[int, Field(ge=1)]
    seed: Annotated[int, Field(ge=0)]


@dataclass(frozen=True)
class Cell:
    """One row of the result. For a grid, `parameters` counts its points."""

    method: Method
    n: int
    parameters: int


def plan(rows: int, classes: int, config: StudyConfig) -> list[Cell]:
    """The cells that `config` asks for, checked against the input's shape."""
    test_rows = max(20, rows // 10)
    largest = (rows - test_rows) // 2
    sizes = config.sizes or [n for n in SIZES if n <= min(0.3 * rows, largest)][-5:] or SIZES[:1]
    if (n := max(sizes)) > largest:
        fix = f"Use sizes of at most {largest}." if largest > 0 else "Give more rows."
        raise CoinError(
            f"n = {n} leaves too few test rows: the study needs 2n rows and {test_rows} more "
            f"to test on, but the input has {rows}. {fix}"
        )
    free = config.free_classes or [max(1, int(share * classes)) for share in (0.1, 0.25, 0.5, 0.75)]
    if max(free) > classes:
        raise CoinError(f"free_classes asks for {max(free)}, but there are {classes} classes.")
    parameters: dict[Method, list[int]] = {
        "temperature_scaling": [1],
        "vector_scaling": [2 * classes],
        "partial_vector_scaling": [2 * count for count in sorted(set(free))],
        "conftr_order_preserving": [1],
        "conftr": [classes**2 + classes],
        **{method: [points] for method, points in GRID_SIZES.items()},
    }
    return [
        Cell(method, n, count)
        for method in dict.fromkeys(config.methods or get_args(Method))
        for count in parameters[method]
        for n in sorted(set(sizes))
    ]


def measure(logits: Floats, labels: Labels, cell: Cell, config: StudyConfig) -> dict[str, Any]:
    """CovGap of both arms, their difference, and the standard error of that paired difference."""
    runs = [_run(logits, labels, cell, config, run) for run in range(config.runs)]
    coverage, size = np.transpose(runs, (2, 1, 0))  # Each is arm × run.
    same, holdout = np.abs(coverage - (1 - config.alpha))
    bias_se = pd.Series(same - holdout).sem()  # Missing after a single run.
    gaps = [same.mean(), holdout.mean(), same.mean() - holdout.mean(), bias_se]
    values = [*gaps, *coverage.mean(axis=1), *size.mean(axis=1)]
    return asdict(cell) | dict(zip(MEASURES, values, strict=True))


def _run(
    logits: Floats, labels: Labels, cell: Cell, config: StudyConfig, run: int
) -> list[tuple[float, float]]:
    """Test coverage and set size after tuning on B, then on A. Both arms calibrate on B.

    Nothing else differs between the arms, and every cell sees the same shuffle in a given run.
    """
    rng = np.random.default_rng([config.seed, run])
    a, b, test = np.split(rng.permutation(len(labels)), [cell.n, 2 * cell.n])
    u = rng.random((len(labels), 1))
    classes = rng.permutation(logits.shape[1])

    def arm(tuning: Labels) -> tuple[float, float]:
        transform, score = _tune(logits[tuning], labels[tuning], u[tuning], classes, cell, config)

        def scores(rows: Labels) -> tuple[Floats, Floats]:
            """Every label's score, and the true label's."""
            z = np.ascontiguousarray(transform(logits[rows]))
            every = score(sets.sorted_probabilities(z), u[rows])
            return every, sets.at(every, sets.label_positions(z, labels[rows]))

        tau = sets.threshold(scores(b)[1], config.alpha)
        blocks = map(scores, np.array_split(test, 1 + len(test) * len(classes) // BLOCK))
        counts = [[np.count_nonzero(part <= tau) for part in block] for block in blocks]
        included, covered = np.sum(counts, axis=0)
        return covered / len(test), included / len(test)

    return [arm(b), arm(a)]


def _tune(
    logits: Floats, labels: Labels, u: Floats, classes: Labels, cell: Cell, config: StudyConfig
) -> tuple[scaling.Transform, sets.Score]:
    """A method tunes either the logits or the score. `classes` is the order in which to free."""
    score = getattr(sets, config.score)
    conftr_loss = partial(scaling.conftr_loss, alpha=config.alpha)
    match cell.method:
        case "temperature_scaling":
            return scaling.fit_temperature(logits, labels), score
        case "vector_scaling" | "partial_vector_scaling":
            return scaling.fit_vector(logits, labels, classes[: cell.parameters // 2]), score
        case "conftr_order_preserving":
            # W = aI + 1vᵀ and a constant b move all of a row's logits alike, so only a matters.
            return scaling.fit_temperature(logits, labels, conftr_loss, config.conftr_steps), score
        case "conftr":
            return scaling.fit_matrix(logits, labels, conftr_loss, config.conftr_steps), score
        case "raps" | "saps":
            family = getattr(sets, cell.method)
            return np.asarray, grids.tune_penalty(family, logits, labels, u, config.alpha)
        case "score_aggregation":
            return np.asarray, grids.tune_weights(logits, labels, u, config.alpha)
