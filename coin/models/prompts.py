"""Questions as a model reads them: chat messages, or plain text."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from string import ascii_uppercase
from typing import Any

Message = dict[str, str]


@dataclass(frozen=True)
class Question:
    key: str
    """A digest of the content: it names the question in the cache, and seeds its samples."""
    text: str
    choices: Sequence[str] = ()
    image: bytes | None = None

    @property
    def letters(self) -> str:
        return ascii_uppercase[: len(self.choices)]

    @property
    def label(self) -> str:
        """Enough of the text to find the question from an error message."""
        return repr(self.text if len(self.text) <= 60 else self.text[:60] + "…")

    def defused(self, tags: re.Pattern[str]) -> "Question":
        text, *choices = (defuse(part, tags) for part in (self.text, *self.choices))
        return replace(self, text=text, choices=choices)

    def stream(self, seed: int, sample: int) -> int:
        """The 63-bit seed of one sample. It depends on neither the batch nor the other samples."""
        digest = hashlib.blake2b(f"{seed}/{self.key}/{sample}".encode(), digest_size=8).digest()
        return int.from_bytes(digest) >> 1


@dataclass(frozen=True)
class Example:
    question: str
    answer: str
    choices: tuple[str, ...] = ()


@dataclass(frozen=True)
class Prompt:
    """Users' text is only ever concatenated with these parts, never used as a template."""

    instruction: str
    examples: tuple[Example, ...]

    def messages(self, question: Question, system: bool = True) -> list[Message]:
        """A chat. Without `system`, the instruction opens the first user turn."""
        turns = []
        for example in self.examples:
            turns.append({"role": "user", "content": _ask(example.question, example.choices)})
            turns.append({"role": "assistant", "content": example.answer})
        turns.append({"role": "user", "content": _ask(question.text, question.choices)})
        if system:
            return [{"role": "system", "content": self.instruction}, *turns]
        turns[0]["content"] = f"{self.instruction}\n\n{turns[0]['content']}"
        return turns

    def plain(self, question: Question) -> str:
        """For a model with no chat template. It ends so that the answer needs no new line."""
        shown = [
            f"Question: {_ask(example.question, example.choices)}\nAnswer: {example.answer}"
            for example in self.examples
        ]
        asked = f"Question: {_ask(question.text, question.choices)}\nAnswer:"
        return "\n\n".join([self.instruction, *shown, asked])


def _ask(text: str, choices: Sequence[str]) -> str:
    options = (f"{ascii_uppercase[index]}. {choice}" for index, choice in enumerate(choices))
    return "\n".join([text, *options])


def defuse(text: str, tags: re.Pattern[str]) -> str:
    """With a space inside each control token, so that a user's text stays text."""
    return tags.sub(lambda found: f"{found[0][0]} {found[0][1:]}", text)


def control_tokens(tokenizer: Any) -> re.Pattern[str]:
    added = tokenizer.added_tokens_decoder.values()
    tags = [token.content for token in added if token.special or token.content[0] in "<["]
    return re.compile("|".join(map(re.escape, tags)) or "(?!)")


def first_line(text: str) -> str:
    """An open answer ends at the first line break, and nowhere else: "St. Louis" survives."""
    return text.replace("\r", "\n").partition("\n")[0].strip()
