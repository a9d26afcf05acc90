"""Data sets and users' files, as one table with a row per question."""

from coin.data.benchmarks import DatasetConfig, load_dataset
from coin.data.questions import distinct, question_keys, subset, without

__all__ = ["DatasetConfig", "distinct", "load_dataset", "question_keys", "subset", "without"]
