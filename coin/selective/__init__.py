"""Selective answering: thresholds that bound the error rate among accepted answers."""

from coin.selective.certificate import Certificate
from coin.selective.metrics import alpha_grid, auroc, risk_curve, summarize
from coin.selective.promise import certify
from coin.selective.trials import METHODS, run_trials, time_methods

__all__ = [
    "METHODS",
    "Certificate",
    "alpha_grid",
    "auroc",
    "certify",
    "risk_curve",
    "run_trials",
    "summarize",
    "time_methods",
]
