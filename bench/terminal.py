"""A pseudo-terminal, so that a program shows what it would show a person."""

import os
import re
import termios
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

ROWS_AND_COLUMNS = (50, 120)


@contextmanager
def pseudo_terminal(shown: bytearray) -> Iterator[int]:
    """Yields a descriptor to write to. Afterwards, `shown` holds what was written."""
    screen, device = os.openpty()
    termios.tcsetwinsize(device, ROWS_AND_COLUMNS)

    def drain() -> None:
        # Linux reports the end as an error.
        with suppress(OSError):
            while block := os.read(screen, 65536):
                shown.extend(block)

    reader = threading.Thread(target=drain)
    reader.start()
    try:
        yield device
    finally:
        os.close(device)
        reader.join()
        os.close(screen)


def plain(shown: bytes) -> str:
    """Drops colours and cursor movements."""
    return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", shown.decode(errors="replace"))
