"""Responses and references → scores in [0, 1], and how far people agree with the verdicts."""

from coin.judges.agreement import audit
from coin.judges.scores import JudgeConfig, JudgeName, comparers_of, judge_scores

__all__ = ["JudgeConfig", "JudgeName", "audit", "comparers_of", "judge_scores"]
