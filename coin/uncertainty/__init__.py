"""Responses and pair scores → numbers. Larger always means less sure."""

from coin.uncertainty.meanings import Matching
from coin.uncertainty.scores import CHOICE_SCORES, EMPTY, OPEN_SCORES, Evidence, Score

__all__ = ["CHOICE_SCORES", "EMPTY", "OPEN_SCORES", "Evidence", "Matching", "Score"]
