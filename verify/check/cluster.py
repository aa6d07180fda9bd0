"""A Dask cluster as a place to run tasks."""

import logging
import threading
import time
from concurrent.futures import Future
from functools import cache
from pathlib import Path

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
        self._closed = threading.Event()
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
        # Why no more tasks will be done, if that is so.
        self.lost: str | None = None
        threading.Thread(target=self._watch, daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        self._client.close(timeout=_LOOK_SECONDS)
        self._log.removeFilter(self._is_logged)

    def submit(self, task: Task, seconds: float, memory: float) -> Future[Outcome]:
        return self._executor.submit(_serve, release(), task, seconds, memory)

    def _watch(self) -> None:
        """A task that no worker can take would wait for ever."""
        staffed = time.monotonic()
        while not (self.lost or self._closed.wait(_LOOK_SECONDS)):
            try:
                if self._threads():
                    staffed = time.monotonic()
                elif time.monotonic() > staffed + _EMPTY_SECONDS:
                    self.lost = f"the cluster at {self.address} has no worker left"
            except Exception:  # what Dask raises depends on how far its client has got with closing
                self.lost = f"the scheduler at {self.address} is gone"

    def _threads(self) -> int:
        return sum(self._client.nthreads(callback_timeout=_CONNECT_SECONDS).values())

    async def _releases(self) -> dict[str, object]:
        return await self._client.run(release, on_error="return")

    def _usable_threads(self) -> int:
        try:
            self._client.wait_for_workers(1, timeout=_EMPTY_SECONDS)
        except OSError:
            raise InputError(
                f"the cluster at {self.address} has no worker; start one with `dask worker`"
            ) from None
        try:
            releases = self._client.sync(self._releases, callback_timeout=_CONNECT_SECONDS)
            threads = self._threads()
        except OSError as error:
            raise InputError(f"the workers at {self.address} do not answer: {error}") from None
        for worker, found in releases.items():
            if found != release():
                raise InputError(_refusal(f"the worker at {worker}", found, release()))
        return max(threads, 1)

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
