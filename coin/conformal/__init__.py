"""Split conformal prediction sets, and the bias that tuning on the calibration rows adds."""

from coin.conformal.sets import aps, coverage, mean_size, prediction_sets, raps, saps, thr
from coin.conformal.study import StudyConfig

__all__ = [
    "StudyConfig",
    "aps",
    "coverage",
    "mean_size",
    "prediction_sets",
    "raps",
    "saps",
    "thr",
]
