"""A Dask cluster as a place to run tasks."""

import logging
import time
from concurrent.futures import Future
from functools import cache
from pathlib import Path
from typing import Any

import verify
from verify import files
from verify.check.tasks import Outcome, Task, supervise
from verify.errors import InputError

_CONNECT_SECONDS = 5
# How long a cluster may be without a worker, at the start or while one restarts.
_EMPTY_SECONDS = 5
_LOOK_SECONDS = 1


class Cluster:
    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError("--scheduler needs the `cluster` extra: install boundcheck[cluster]") from None
        self.address = address
        # Dask logs a lost scheduler with a traceback, where the results say it in a line.
        self._log = logging.getLogger("distributed.client")
        self._log.addFilter(self._is_logged)
        try:
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            self._log.removeFilter(self._is_logged)
            raise InputError(f"cannot reach the scheduler at {address}: {error}") from None
        try:
            self.width = self._usable_threads()
        except BaseException:
            self.close()
            raise
        self._executor = self._client.get_executor(pure=False)
        self._looked = self._staffed = time.monotonic()
        self._lost: str | None = None

    def close(self) -> None:
        self._client.close(timeout=_LOOK_SECONDS)
        self._log.removeFilter(self._is_logged)

    def submit(self, task: Task, seconds: float, memory: float) -> Future[Outcome]:
        return self._executor.submit(_serve, release(), task, seconds, memory)

    def lost(self) -> str | None:
        """Why no more tasks will be done, if that is so."""
        now = time.monotonic()
        if self._lost is None and now >= self._looked + _LOOK_SECONDS:
            self._looked = now
            try:
                if self._ask(self._client.scheduler.ncores):
                    self._staffed = now
            except (OSError, AttributeError, RuntimeError):
                self._lost = f"the scheduler at {self.address} is gone"
            if now > self._staffed + _EMPTY_SECONDS:
                self._lost = self._lost or f"the cluster at {self.address} has no worker left"
        return self._lost

    def _ask(self, question: Any, **details: Any) -> Any:
        return self._client.sync(question, callback_timeout=_CONNECT_SECONDS, **details)

    def _usable_threads(self) -> int:
        try:
            self._client.wait_for_workers(1, timeout=_EMPTY_SECONDS)
        except OSError:
            raise InputError(
                f"the cluster at {self.address} has no worker; start one with `dask worker`"
            ) from None
        try:
            releases = self._ask(self._client.run, function=release, on_error="return", asynchronous=True)
            threads = self._ask(self._client.scheduler.ncores)
        except OSError as error:
            raise InputError(f"the workers at {self.address} do not answer: {error}") from None
        for worker, found in releases.items():
            if found != release():
                raise InputError(_refusal(f"the worker at {worker}", found, release()))
        return max(sum(threads.values()), 1)

    def _is_logged(self, record: logging.LogRecord) -> bool:
        return False


def release() -> str:
    """The version, with a digest of the code, since two checkouts may share a version."""
    return f"{verify.__version__} ({_digest()})"


@cache
def _digest() -> str:
    root = Path(verify.__file__).parent
    sources = sorted([*root.rglob("*.py"), *root.rglob("*.lark")], key=Path.as_posix)
    return files.digest("".join(path.read_text(encoding="utf-8") for path in sources))[:8]


def _refusal(worker: str, found: object, wanted: str) -> str:
    has = f"has boundcheck {found}" if isinstance(found, str) else "has no boundcheck, or another version"
    return f"{worker} {has}; install the same as here, {wanted}"


def _serve(wanted: str, task: Task, seconds: float, memory: float) -> Outcome:
    """On a worker, which may have joined after the others were checked."""
    if release() != wanted:
        return Outcome(failure=_refusal("a worker", release(), wanted))
    return supervise(task, seconds, memory)
