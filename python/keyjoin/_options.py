"""The command's options, and how messages that name them read in Python."""

import functools
import re
from typing import NamedTuple

from keyjoin import _native


class Option(NamedTuple):
    name: str
    # What the command's help calls its value, which tells the value's type. None for a flag.
    value: str | None
    repeats: bool
    choices: list[str]
    help: str


@functools.cache
def options() -> dict[str, Option]:
    """By keyword."""
    return {fields[0].replace("-", "_"): Option(*fields) for fields in _native.describe_options()}


# Text in double quotes is the user's own.
MENTION = r"""
    "[^"]*"
  | '--(?P<described>[a-z0-9-]+)\ <[^>]+>'
  | (?<![^\s(])(?:--(?P<name>[a-z][a-z0-9-]*[a-z])|-o)(?![^\s,;:)])
    (?P<rest>\ (?P<word>'[^']*'|[^\s;)]*[^\s,;:)]))?
"""


def is_value(word: str, option: Option) -> bool:
    """Whether the word after an option is an example of its value, and not the sentence going on."""
    return word in option.choices or not (word.isascii() and word.isalpha() and word.islower())


def as_keyword(mention: re.Match[str]) -> str:
    if mention[0].startswith('"'):
        return mention[0]
    keyword = (mention["described"] or mention["name"] or "output").replace("-", "_")
    option = options().get(keyword)
    word, rest = mention["word"], mention["rest"] or ""
    if option is None:
        return mention[0]
    if option.value is None:
        return f"{keyword}=True{in_keywords(rest)}"
    is_suggested = mention.string.startswith("   #", mention.end())
    if word is None or word.startswith("-") or not (is_suggested or is_value(word, option)):
        return f"`{keyword}`{in_keywords(rest)}"
    value = word.removeprefix("'").removesuffix("'")
    return f"{keyword}={value}" if option.value == "N" else f"{keyword}={value!r}"


def in_keywords(message: str) -> str:
    """The message with `ignore_case=True` for `--ignore-case`, and so on."""
    return re.sub(MENTION, as_keyword, message, flags=re.VERBOSE)
