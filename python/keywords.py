"""Prints keyjoin/_keywords.py, which tells editors and type checkers the command's options."""

import re
import textwrap

from keyjoin._options import Option, in_keywords, options

# These are functions of their own, or Python has its own way.
LEFT_OUT = {"explain", "quiet", "help", "version", "completions", "man"}
# These are about a written output, which a scan lacks.
JOIN_ONLY = {
    *("output", "to", "output_delimiter", "no_output_header", "compress", "overwrite"),
    *("cluster", "spark_conf", "split_size"),
}
# The type of a keyword, by what the command's help calls its value.
TYPES = {
    **dict.fromkeys(["PATH", "FILE", "DIR"], "Path"),
    **dict.fromkeys(["KEYS", "T[=T]", "L=R"], "Keys"),
    **dict.fromkeys(["COLUMNS", "A,B,C"], "Columns"),
    "KEY=VALUE": "Mapping[str, str | float | bool]",
    "N": "int",
    "SIZE": "int | str",
    "SHARE": "float | str",
    "DISTANCE": "float | str | timedelta",
}

OPENING = '''"""python/keywords.py writes these keywords from the command's definition."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Literal, TypedDict

from keyjoin._arguments import Columns, Keys, Path

'''


def is_per_right(keyword: str) -> bool:
    """Whether an option can have a value for each right input."""
    return keyword in ("on", "asof", "how") or keyword.startswith(("right_", "unmatched_"))


def alias(keyword: str) -> str:
    return re.sub("^(left|right)_", "", keyword).title()


def annotation(keyword: str, option: Option) -> str:
    if option.value is None:
        return "bool"
    one = alias(keyword) if option.choices else TYPES.get(option.value, "str")
    may_be_list = option.repeats and (is_per_right(keyword) or keyword.endswith("null"))
    return f"{one} | Sequence[{one}]" if may_be_list else one


def member(keyword: str, option: Option) -> str:
    lines = textwrap.wrap(f'"""{in_keywords(option.help)}."""'.replace("\\", "\\\\"), 106)
    return "".join(f"    {line}\n" for line in [f"{keyword}: {annotation(keyword, option)} | None", *lines])


def source() -> str:
    kept = {keyword: option for keyword, option in options().items() if keyword not in LEFT_OUT}
    choices = {
        alias(name): option.choices for name, option in kept.items() if option.value and option.choices
    }
    aliases = "".join(f"type {name} = Literal{words}\n" for name, words in choices.items())
    return (
        OPENING
        + aliases.replace("'", '"')
        + '\n\nclass ScanOptions(TypedDict, total=False):\n    """The keywords of `scan`."""\n\n'
        + "".join(member(*pair) for pair in kept.items() if pair[0] not in JOIN_ONLY)
        + '\n\nclass JoinOptions(ScanOptions, total=False):\n    """The keywords of `join`."""\n\n'
        + "".join(member(*pair) for pair in kept.items() if pair[0] in JOIN_ONLY)
    )


if __name__ == "__main__":
    print(source(), end="")
