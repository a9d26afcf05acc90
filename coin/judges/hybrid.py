"""The default judge for open questions."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from coin.judges.text import Case, alternatives, words
from coin.pairs import ENTAILMENT, Compare, Pair


def hybrid(cases: Sequence[Case], entailment: Compare) -> NDArray[np.float64]:
    scores = np.array([_has_words(case) for case in cases], dtype=float)
    unsure = np.flatnonzero(scores == 0)
    pairs = [
        Pair(case.question, case.response, " and ".join(alternatives(case.references)[0]))
        for case in (cases[row] for row in unsure)
    ]
    if pairs:
        scores[unsure] = entailment(pairs)[:, ENTAILMENT]
    return scores


def _has_words(case: Case) -> bool:
    said = set(words(case.response))
    return any(
        all(said.issuperset(words(part)) for part in parts)
        for parts in alternatives(case.references)
    )
