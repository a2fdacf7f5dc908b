"""Checks the names of a call's keywords, and hands them to the extension module, which reads their values."""

import os
from collections.abc import Collection, Mapping, Sequence

# Importing this takes longer than a small join.
lazy import difflib

from keyjoin import _native
from keyjoin._command import installed_command

type Path = str | os.PathLike[str]
# A name, or a position counted from 1.
type Column = str | int
# One string is written as for the command. In a list, each string is a name as it stands.
type Columns = Column | Sequence[Column]
# A dict pairs left columns with right ones.
type Keys = Columns | Mapping[str, Column] | Mapping[int, Column] | Mapping[Column, Column]


def unknown(function: str, keyword: str, known: Collection[str]) -> TypeError:
    advice = "".join(f"; did you mean {near!r}?" for near in difflib.get_close_matches(keyword, known, n=1))
    if keyword in ("left_on", "right_on"):
        advice = '; name both sides\' keys at once, as in on={"customer_id": "id"}'
    return TypeError(f"{function}() got an unexpected keyword argument {keyword!r}{advice}")


def request(
    function: str, left: Path, rights: Sequence[Path], keywords: Mapping[str, object], known: Collection[str]
) -> _native.Request:
    for keyword in keywords:
        if keyword not in known:
            raise unknown(function, keyword, known)
    command = None if keywords.get("cluster") is None else installed_command()
    return _native.Request(left, rights, keywords, command)
