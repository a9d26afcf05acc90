"""When two rows are the same question, and which rows enter the pool."""

import hashlib
import json
import logging
import unicodedata
from collections.abc import Iterable

import numpy as np
import pandas as pd

log = logging.getLogger(__name__)


def distinct(table: pd.DataFrame) -> pd.DataFrame:
    """One row per question, choices and image, within each model and data set.

    The survivor is drawn by a hash of its id, and by lot among equal ids. Keeping the first
    would choose by score or label whenever the file is sorted by one.
    """
    if "question" not in table:
        _warn_of_repeated_ids(table)
        return table
    key = table[_groups(table)].assign(question=_folded(table["question"]))
    if "choices" in table:
        key["choices"] = table["choices"].map(tuple)
    if "image" in table:
        key["image"] = table["image"]
    repeats = np.flatnonzero(key.duplicated(keep=False))
    if not len(repeats):
        return table
    repeats = np.random.default_rng(0).permutation(repeats)
    if "id" in table:
        lots = pd.util.hash_array(table["id"].iloc[repeats].to_numpy(), categorize=False)
        repeats = repeats[np.argsort(lots, kind="stable")]
    keep = np.ones(len(table), dtype=bool)
    keep[repeats] = ~key.iloc[repeats].duplicated()
    log.info(f"Merged {(~keep).sum():,} repeated questions; {keep.sum():,} distinct ones remain.")
    return table[keep].reset_index(drop=True)


def subset(table: pd.DataFrame, limit: int | None, seed: int) -> pd.DataFrame:
    """At most `limit` rows of each model and data set, in their original order.

    A question's lot depends only on the seed and on itself, so a larger limit holds the smaller
    one, and every model gets the same questions.
    """
    if limit is None or limit >= len(table):
        return table
    names = question_keys(table) if "question" in table else table["id"]
    lots = table[_groups(table)].assign(lot=[_digest([seed, name]) for name in names])
    lots = lots.reset_index(drop=True).sort_values("lot", kind="stable")
    drawn = lots.groupby(_groups(table), dropna=False) if _groups(table) else lots
    return table.iloc[np.sort(drawn.head(limit).index)].reset_index(drop=True)


def question_keys(table: pd.DataFrame) -> list[str]:
    """A stable digest of each row's exact question, choices and image."""
    absent = [None] * len(table)
    return [
        _digest(
            [
                question,
                [] if choices is None else list(choices),
                hashlib.sha256(image).hexdigest() if isinstance(image, bytes) else None,
            ]
        )
        for question, choices, image in zip(
            table["question"], table.get("choices", absent), table.get("image", absent), strict=True
        )
    ]


def without(table: pd.DataFrame, questions: Iterable[str]) -> pd.DataFrame:
    """The table less the given questions: a prompt's own examples must not be tested on."""
    if "question" not in table:
        return table
    shown = _folded(table["question"]).isin([fold(question) for question in questions])
    if shown.any():
        log.info(f"Left out {shown.sum():,} questions that are examples in the prompt.")
    return table[~shown].reset_index(drop=True)


def _warn_of_repeated_ids(table: pd.DataFrame) -> None:
    """Ids often start again in each batch or day, so equal ids alone merge nothing."""
    if "id" in table and (repeats := table.duplicated([*_groups(table), "id"]).sum()):
        log.warning(
            f"{repeats:,} rows repeat an id and are counted as different questions. If they are "
            "the same questions, the promise does not hold: merge them with columns.question=id."
        )


def _groups(table: pd.DataFrame) -> list[str]:
    return [name for name in ("model", "dataset") if name in table]


def fold(question: str) -> str:
    return " ".join(unicodedata.normalize("NFC", question).casefold().split())


def _folded(questions: pd.Series) -> pd.Series:
    codes, texts = questions.astype(str).factorize()
    folded = pd.array([fold(text) for text in texts.tolist()], dtype=str)
    return pd.Series(folded.take(codes), index=questions.index)


def _digest(parts: list[object]) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]
