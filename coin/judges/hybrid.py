"""The default judge: words settle what they can, and an entailment model reads the rest."""

from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np
import regex
from numpy.typing import NDArray

from coin.judges.claims import (
    items_of,
    offered,
    sentences,
    two_parts,
    without_denials,
    without_guesses,
)
from coin.judges.terms import is_short_form, names, numbers, picks, resemblance, terms
from coin.judges.text import Case, alternatives, words
from coin.pairs import ENTAILMENT, Compare, Pair

# Small entailment models let any rare name entail any other. So the model is asked only about
# a response that resembles a reference, and must be this sure for a score of 0.5.
RESEMBLES = 0.35
SURE = 0.9

GLOSS = regex.compile(r"\s*\([^()]*\)|, (?:who|which|where|as|because) .*| by \p{Lu}\S+ \p{Lu}.*")


def hybrid(cases: Sequence[Case], entailment: Compare) -> NDArray[np.float64]:
    readings = [_read(case) for case in cases]
    scores = np.array([reading is True for reading in readings], dtype=float)
    unsure = {row: pair for row, pair in enumerate(readings) if isinstance(pair, Pair)}
    if unsure:
        chances = entailment(list(unsure.values()))[:, ENTAILMENT]
        scores[list(unsure)] = np.interp(chances, [0, SURE, 1], [0, 0.5, 1])
    return scores


def _read(case: Case) -> bool | Pair:
    """The verdict, or else the one pair of texts that will decide it."""
    question = case.question
    aliases = _aliases(case)
    parts = list(chain(*aliases))
    is_rival = _rival_test(parts, question)
    claim = without_denials(case.response, quotable=list(map(words, [question, *parts])))
    expected = min(len(items_of(" and ".join(alias))) for alias in aliases)
    claim = without_guesses(claim, is_rival, expected)

    lacking = []  # What the model may be asked about: one part, and never a number.
    for alias in aliases:
        missing = [part for part in alias if not _states(claim, part, question)]
        if not missing and any(map(is_rival, two_parts(claim))):
            return Pair(question, claim, " and ".join(alias))
        if not missing:
            return True
        if len(missing) == 1 and numbers(missing[0]) <= numbers(claim):
            lacking += missing

    if len(parts) == len(aliases) and is_short_form(claim, parts, question):
        return True
    closest = max(lacking, key=lambda part: resemblance(claim, part, question), default="")
    if resemblance(claim, closest, question) < RESEMBLES:
        return False
    sentence = max(sentences(claim), key=lambda text: resemblance(text, closest, question))
    return Pair(question, sentence, closest)


def _aliases(case: Case) -> list[list[str]]:
    """The references, also without their glosses, less those that only repeat the question."""
    given = alternatives(case.references)
    bare = [
        [name]
        for parts in given
        if len(parts) == 1
        for name in GLOSS.sub("", parts[0]).split(" or ")
        if name.strip()
    ]
    exempt = {terms(text) for text in [given[0][0], *offered(case.question)]}
    return [
        parts
        for parts in given + [alias for alias in bare if alias not in given]
        if terms(parts[0]) in exempt or not all(_echoes(part, case.question) for part in parts)
    ]


def _rival_test(parts: list[str], question: str) -> Callable[[str], bool]:
    """Tells whether an item of a list is another answer than the reference."""
    background = set(terms(question)).difference(*map(terms, offered(question)))
    known = background.union(*map(terms, parts))

    def is_rival(item: str) -> bool:
        is_new = not known.issuperset(terms(GLOSS.sub("", item)))
        return is_new and not any(names(item, part) for part in parts)

    return is_rival


def _states(claim: str, part: str, question: str) -> bool:
    return picks(claim, part, question) if _echoes(part, question) else names(claim, part)


def _echoes(part: str, question: str) -> bool:
    return set(terms(part)) <= set(terms(question))
