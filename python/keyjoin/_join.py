"""The package's functions."""

import os
import sys
import warnings
from types import FrameType
from typing import NoReturn, Unpack

from keyjoin import _native
from keyjoin._arguments import Path, request
from keyjoin._errors import Error, JoinWarning, translated, translating
from keyjoin._keywords import JoinOptions, ScanOptions
from keyjoin._report import Report, report_of


def join(left: Path, *rights: Path, **options: Unpack[JoinOptions]) -> Report:
    """Joins `left` with each right input in turn, and writes to `output`, else to standard output."""
    if options.get("output") in (None, "-") and sys.stdout:
        sys.stdout.flush()
    with translating():
        given = request("join", left, rights, options, JoinOptions.__optional_keys__)
        report = report_of(_native.join(given))
    for warning in report.warnings:
        warnings.warn(warning, JoinWarning, stacklevel=2)
    return report


def explain(left: Path, *rights: Path, **options: Unpack[JoinOptions]) -> str:
    """Says what `join` would do: the formats found, the keys, the strategy and the output's columns."""
    with translating():
        return _native.explain(request("explain", left, rights, options, JoinOptions.__optional_keys__))


def raise_on_return(interrupt: BaseException, frame: FrameType | None) -> None:
    """Raises Ctrl-C's exception in place of the error that a stream's reader is about to raise in `frame`.

    A stream can only fail with a message, and a signal sent anew would be handled after that error had passed
    the `except` clauses. A trace function runs before them, and Python removes one that raises.
    """

    def trace(*_: object) -> NoReturn:
        raise interrupt from None

    if frame and sys.gettrace() is None:
        frame.f_trace = trace
        sys.settrace(lambda *_: None)


class Scan:
    """A join's rows as an Arrow stream, which `scan` makes. Each reading of it runs the join."""

    def __init__(self, opened: _native.Scan, caller: tuple[str, int]) -> None:
        self._opened = opened
        self._caller = caller
        self._outcome: Report | Error | None = None

    @property
    def columns(self) -> list[str]:
        return self._opened.names()

    @property
    def report(self) -> Report:
        """The report of the last reading that came to an end. If that one failed, its error is raised."""
        if isinstance(self._outcome, Report):
            return self._outcome
        raise self._outcome or Error("a scan has no report until it has been read to its end")

    def __repr__(self) -> str:
        return f"<keyjoin.Scan of the columns {self.columns}>"

    def __arrow_c_schema__(self) -> object:
        return self._opened.schema()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """The protocol lets a producer pass over `requested_schema`, and leave casting to the consumer."""
        return self._opened.stream(self._ended)

    def _ended(self, outcome: str | BaseException) -> None:
        if isinstance(outcome, _native.Failure):
            self._outcome = translated(outcome)
            raise self._outcome
        if isinstance(outcome, BaseException):
            if not isinstance(outcome, Exception):
                raise_on_return(outcome, sys._getframe().f_back)
            raise outcome
        self._outcome = report_of(outcome)
        for warning in self._outcome.warnings:
            # This may be any thread of the consumer's, whose stack says nothing of the caller.
            warnings.warn_explicit(warning, JoinWarning, *self._caller)


def is_pipe(path: Path) -> bool:
    return os.fspath(path) == "-" or (
        os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
    )


def scan(left: Path, *rights: Path, **options: Unpack[ScanOptions]) -> Scan:
    """The joined rows, in order, for Polars, pandas, DuckDB, pyarrow or any other reader of Arrow streams.

    It opens the inputs and finds the columns. The rows are joined as they are read.
    """
    caller = sys._getframe(1)
    with translating():
        given = request("scan", left, rights, options, ScanOptions.__optional_keys__)
        opened = _native.open_scan(given, not any(map(is_pipe, [left, *rights])))
    return Scan(opened, (caller.f_code.co_filename, caller.f_lineno))
