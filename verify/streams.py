"""Standard output and error: users' text stays text there, and a stream that fails does not end the run."""

import errno
import io
import os
import re
import sys
from collections.abc import Callable
from typing import Any, TextIO

_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(words: object) -> str:
    return _CONTROLS.sub("\ufffd", str(words))


class Guarded:
    """A stream that keeps its first error, so that the reports are still written.

    Left to themselves, typer and rich both answer a broken pipe with exit status 1, which here means refuted.
    """

    def __init__(self, stream: TextIO | None) -> None:
        self.error = None if stream else OSError(errno.EBADF, "the stream is closed")
        self._stream = stream or io.StringIO()
        if isinstance(stream, io.TextIOWrapper):
            # Statements are read as UTF-8 in every locale, so what `show` prints must be UTF-8 too.
            stream.reconfigure(encoding="utf-8", errors="replace")

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, words: str) -> int:
        self._attempt(self._stream.write, words)
        return len(words)

    def flush(self) -> None:
        self._attempt(self._stream.flush)

    def _attempt(self, action: Callable[..., object], *arguments: str) -> None:
        try:
            action(*arguments)
        except OSError as error:
            self.error = self.error or error
            # What is still buffered would fail again when the interpreter exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())


def guard() -> Guarded:
    """Guard both streams, and return standard output."""
    output = Guarded(sys.stdout)
    sys.stdout, sys.stderr = output, Guarded(sys.stderr)
    return output
