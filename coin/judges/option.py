"""Which option a recorded response chose."""

from string import ascii_uppercase

import regex

from coin.judges.text import words

ALONE = regex.compile(r"\W*([A-Za-z])\W*")
LEADING = regex.compile(r"\W*([A-Za-z])(?:[)\]:*]|\.\s|\s+[-–—]\s|\s*\n)")
ANNOUNCED = regex.compile(
    r"(?i:\b(?:answer|option|choice)(?: is)?)\W+(?:([A-Z])\b|([a-z])(?=[)\]]|\W*$))"
)
ANOTHER = regex.compile(r"\W*(?:(?:or|and)\W+)?[A-Z](?:[)\],]|\W*$)")


def chosen_letter(response: str, choices: list[str]) -> str | None:
    """Reads "(b)", "B. Paris", "The answer is B" or "Paris". None if there is no one choice."""
    letters = ascii_uppercase[: len(choices) or None]
    if (alone := ALONE.fullmatch(response)) and alone[1].upper() in letters:
        return alone[1].upper()
    for letter, choice in zip(letters, choices, strict=False):
        if words(choice) == words(response):
            return letter
    found = LEADING.match(response) or ANNOUNCED.search(response)
    if not found or ANOTHER.match(response, found.end()):
        return None
    return found[found.lastindex].upper()
