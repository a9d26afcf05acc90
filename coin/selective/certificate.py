"""A threshold with its promise: apply it, explain it, save it and load it."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, with_config

from coin.errors import CoinError
from coin.files import write_together
from coin.selective.bounds import Flags, Floats, fewest_rows
from coin.selective.inputs import Direction, NamedScores, as_numbers, sign
from coin.selective.several import combine

FORMAT = 1

Share = Annotated[float, Field(gt=0, lt=1)]
Count = Annotated[int, Field(ge=0)]


@with_config(ConfigDict(strict=True, extra="forbid", allow_inf_nan=False))
@dataclass(frozen=True)
class Certificate:
    """With probability 1 − δ over the labelled rows, at most α of accepted answers are wrong."""

    threshold: float | None
    """In the score's own units. None: nothing can be promised, and nothing is accepted."""
    alpha: Share
    delta: Share
    direction: Direction
    """An uncertainty is accepted at or below the threshold, a confidence at or above it."""
    scores: tuple[str, ...]
    """The columns that `score` and `accepts` need; empty for a single unnamed score."""
    rows: Count
    """How many labelled rows calibrated the threshold."""
    accepted: Count
    """How many of those it accepts."""
    wrong: Count
    """How many of the accepted ones are wrong."""
    fitted_rows: Count = 0
    """How many further rows were spent on fitting the weights."""
    weights: tuple[float, ...] = ()
    """Where several columns are combined: the weight of each one's percentile."""
    knots: tuple[Annotated[tuple[float, ...], Field(min_length=1)], ...] = ()
    """Where several columns are combined: the values that each one's percentile is read from."""
    hints: tuple[str, ...] = ()
    smallest_alpha: Share | None = None
    """Without a threshold: the smallest α, to two digits, that these data do support."""
    more_labels: Count | None = None
    """Without a threshold: roughly how many more labels would give one; None if none would."""
    recipe: dict[str, Any] = field(default_factory=dict)
    """How the answers, scores and labels were made, as free-form JSON."""

    def score(self, scores: ArrayLike | NamedScores) -> Floats:
        """The numbers that are compared with the threshold."""
        if not isinstance(scores, pd.DataFrame | Mapping):
            if self.weights:
                raise CoinError(f"Expected a table with the columns {', '.join(self.scores)}.")
            return as_numbers(scores, self.direction)
        if not self.scores:
            raise CoinError("This certificate is for one unnamed score; pass that column alone.")
        if missing := [name for name in self.scores if name not in scores]:
            raise CoinError(f"The certificate needs the missing column(s) {', '.join(missing)}.")
        columns = [as_numbers(scores[name], name) for name in self.scores]
        if len({column.shape for column in columns}) > 1:
            raise CoinError(f"The columns {', '.join(self.scores)} differ in length.")
        return combine(columns, self.weights, self.knots) if self.weights else columns[0]

    def accepts(self, scores: ArrayLike | NamedScores) -> Flags:
        """Which answers to give. All False where there is no threshold."""
        values = self.score(scores)
        if self.threshold is None:
            return np.zeros(values.shape, dtype=bool)
        return sign(self.direction) * values <= sign(self.direction) * self.threshold

    def explain(self) -> str:
        """The promise, or why there is none, in plain words; one statement per line."""
        lines = self._refusal() if self.threshold is None else self._promise()
        return "\n".join([*lines, *self.hints])

    def _promise(self) -> list[str]:
        names = ", ".join(self.scores) or f"the {self.direction}"
        name = f"the combination of {names}" if self.weights else names
        side = "at most" if self.direction == "uncertainty" else "at least"
        return [
            f"Answer when {name} is {side} {self.threshold:.6g}, and abstain otherwise.",
            f"With {_percent(1 - self.delta)} confidence, at most {_percent(self.alpha)} of the "
            "answers given are wrong, in the long run.",
            f"Expect about {_percent(float(f'{self.accepted / self.rows:.2g}'))} of questions to "
            f"be answered: {self.accepted:,} of the {self.rows:,} calibration rows were, "
            f"{self.wrong:,} of them wrongly.",
            "The promise rests on the labels being right, on future questions being drawn like "
            "these, and on α having been chosen before looking at the results.",
        ]

    def _refusal(self) -> list[str]:
        if self.more_labels:
            outlook = f"Roughly {self.more_labels:,} more labels could do it, if error rates hold."
        elif self.rows < fewest_rows(self.alpha, self.delta):
            outlook = "It is too early to tell whether more labels would do it."
        else:
            outlook = (
                "More labels will not help if error rates hold: here even the surest answers are "
                "wrong too often. Try a better score or model."
            )
        return [
            f"Nothing can be promised at α = {self.alpha:g} with {_percent(1 - self.delta)} "
            f"confidence from {self.rows + self.fitted_rows:,} labelled rows, so the certificate "
            "abstains on everything.",
            f"The smallest α that these data support is {self.smallest_alpha:g}."
            if self.smallest_alpha
            else "These data support no α up to 0.99.",
            outlook,
            "α must be chosen before looking at the results: confirm a new α on new labels.",
        ]

    def as_json(self) -> bytes:
        try:
            text = json.dumps({"format": FORMAT, **asdict(self)}, indent=2, allow_nan=False)
        except (TypeError, ValueError) as error:
            raise CoinError(f"The certificate's recipe must be plain JSON: {error}.") from None
        return f"{text}\n".encode()

    def save(self, path: str | Path) -> None:
        """Write JSON atomically: a reader sees the old file or the new one, never a part."""
        write_together({Path(path): self.as_json()})

    @classmethod
    def load(cls, path: str | Path) -> "Certificate":
        """Read a saved certificate. A damaged or newer one is refused."""
        try:
            fields = json.loads(Path(path).read_bytes())
        except OSError as error:
            raise CoinError(f"Cannot read {path}: {error.strerror}.") from None
        except ValueError as error:
            raise _damaged(path, f"not JSON: {error}") from None
        version = fields.pop("format", None) if isinstance(fields, dict) else None
        if isinstance(version, int) and version > FORMAT:
            raise CoinError(f"{path} has the newer format {version}; upgrade coin to read it.")
        if version != FORMAT:
            raise _damaged(path, "no known 'format'")
        try:
            certificate = TypeAdapter(cls).validate_json(json.dumps(fields))
        except ValidationError as error:
            first = error.errors()[0]
            raise _damaged(path, f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
        if not certificate._is_consistent():
            raise _damaged(path, "its fields contradict each other")
        return certificate

    def _is_consistent(self) -> bool:
        combined = len(self.scores) if len(self.scores) > 1 else 0
        return (
            self.wrong <= self.accepted <= self.rows
            and (self.threshold is None) == (self.accepted == 0)
            and len(self.weights) == len(self.knots) == combined
            and all(list(row) == sorted(row) for row in self.knots)
        )


def _damaged(path: str | Path, reason: str) -> CoinError:
    return CoinError(f"{path} is damaged or not a certificate ({reason}); run coin certify again.")


def _percent(share: float) -> str:
    return f"{100 * share:.10g}%"
