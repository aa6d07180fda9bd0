"""Work that can be stopped: calls into a child interpreter, under limits on time and memory.

A child is started afresh and spoken to over pipes. `multiprocessing` would fork a process that has threads, or run
the caller's script a second time, and it refuses to start inside a daemonic worker.
"""

import atexit
import faulthandler
import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO, Any, Literal

lazy import psutil

from verify.errors import described

# Its arguments are the modules to preload, `--`, the folder that holds this package, and the parent's `sys.path`.
_BOOTSTRAP = """
import signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
split = sys.argv.index("--")
sys.path[:] = sys.argv[split + 1 :]
import verify
del sys.path[0]
from verify.processes import serve
serve(sys.argv[1:split])
"""
# The matrices are small, and the cores are better spent on whole tasks.
_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "PYTHONHASHSEED": "0"}
_POLL_SECONDS = 0.05
# How long after its time a child ends itself, should its parent be gone.
_ORPHAN_SECONDS = 5
_IDLE_SECONDS = 60
# A child that still holds this many bytes after a call is not kept, so that the next call has its full limit.
_IDLE_BYTES = 400_000_000
_DAY = 86_400


class Stopped(Exception):
    """The child is gone: it passed a limit, was called off, or died."""

    def __init__(self, cause: Literal["time", "memory", "cancelled", "died"]) -> None:
        super().__init__(cause)
        self.cause = cause


class Failed(Exception):
    """The function raised. The argument says what and where."""


class Child:
    """One interpreter, which takes one call at a time. Get it from `borrowed`."""

    def __init__(self, preload: tuple[str, ...]) -> None:
        root = str(Path(__file__).parent.parent)
        path = [os.path.abspath(entry) for entry in sys.path]
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _BOOTSTRAP, *preload, "--", root, *path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=root,
            env=_ENVIRONMENT | dict(os.environ),
        )
        self.pid = self._process.pid
        self.is_alive = True
        self._replies: SimpleQueue[bytes | None] = SimpleQueue()
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def call(
        self,
        function: Callable[..., Any],
        *arguments: Any,
        seconds: float,
        memory: float,
        listen: Callable[..., None] | None = None,
        cancelled: Callable[[], bool] = bool,
    ) -> Any:
        """`function(*arguments)`, stopped after `seconds` or at `memory` bytes.

        With `listen`, the function gets one more argument, and what it passes to that reaches `listen`.
        """
        deadline = time.monotonic() + seconds
        request = pickle.dumps((function, arguments, seconds, listen is not None))
        try:
            assert self._process.stdin
            with suppress(OSError, ValueError):  # a child that has died is noticed below
                _send(self._process.stdin, request)
            while (reply := self._next(deadline, memory, cancelled))[0] == "progress":
                assert listen
                listen(*reply[1])
            if reply[0] == "memory":
                raise Stopped("memory")
        except BaseException:
            self.stop()
            raise
        if reply[0] == "failed":
            raise Failed(reply[1])
        return reply[1]

    def stop(self) -> None:
        self.is_alive = False
        self._process.terminate()
        self._listener.join(timeout=1)

    def memory(self) -> int:
        """Resident bytes. They are watched from outside, since only Linux enforces a limit that is set inside."""
        try:
            return psutil.Process(self.pid).memory_info().rss
        except psutil.Error:
            return 0

    def _next(self, deadline: float, memory: float, cancelled: Callable[[], bool]) -> tuple[str, Any]:
        while (left := deadline - time.monotonic()) > 0:
            if cancelled():
                raise Stopped("cancelled")
            try:
                reply = self._replies.get(timeout=min(left, _POLL_SECONDS))
            except Empty:
                if self.memory() > memory:
                    raise Stopped("memory") from None
                continue
            if reply is None:
                raise Stopped("died")
            return pickle.loads(reply)
        raise Stopped("time")

    def _listen(self) -> None:
        with suppress(OSError), self._process as process:
            assert process.stdout
            for reply in _received(process.stdout):
                self._replies.put(reply)
            self.is_alive = False
            self._replies.put(None)


class _Idle:
    """Children that wait for their next call, since starting one takes longer than most checks do."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._timers: dict[Child, threading.Timer] = {}

    def take(self) -> Child | None:
        with self._lock:
            while self._timers:
                child, timer = self._timers.popitem()
                timer.cancel()
                if child.is_alive:
                    return child
        return None

    def give(self, child: Child) -> None:
        timer = threading.Timer(_IDLE_SECONDS, self._retire, [child])
        timer.daemon = True
        with self._lock:
            self._timers[child] = timer
            timer.start()

    def _retire(self, child: Child) -> None:
        with self._lock:
            if self._timers.pop(child, None):
                child.stop()


@cache
def _idle(owner: int) -> _Idle:
    """One for each process id, because a fork inherits the pipes but not the threads that read them."""
    atexit.register(retire)
    return _Idle()


def retire() -> None:
    """End the children that are not in use."""
    while child := _idle(os.getpid()).take():
        child.stop()


@contextmanager
def borrowed(*preload: str) -> Iterator[Child]:
    """An idle child, or a new one that imports the modules `preload` until its first call comes."""
    idle = _idle(os.getpid())
    child = idle.take() or Child(preload)
    try:
        yield child
    finally:
        if child.is_alive and child.memory() < _IDLE_BYTES:
            idle.give(child)
        else:
            child.stop()


def serve(preload: list[str]) -> None:
    """The child's side. It ends when the parent closes the pipe, or dies."""
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    # Graphs are many small objects that live long, so frequent collections only cost time.
    gc.set_threshold(100_000, 20, 20)
    # The limit on digits guards against slow conversions, and here the clock does that.
    sys.set_int_max_str_digits(0)
    # The pipes move to descriptors of their own, where nothing that a library prints or reads can reach them.
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    requests: SimpleQueue[bytes] = SimpleQueue()

    def listen() -> None:
        for request in _received(incoming):
            requests.put(request)
        os._exit(0)

    def tell(*news: Any) -> None:
        _send(outgoing, pickle.dumps(("progress", news)))

    threading.Thread(target=listen, daemon=True).start()
    with suppress(Exception):  # the call that needs the module reports it
        while preload and requests.empty():
            import_module(preload.pop(0))
    while True:
        _send(outgoing, _answer(requests.get(), tell, nowhere))


def _answer(request: bytes, tell: Callable[..., None], nowhere: int) -> bytes:
    try:
        function, arguments, seconds, is_heard = pickle.loads(request)
        # This watchdog needs no interpreter lock, so it also ends a call that is stuck inside a C library.
        faulthandler.dump_traceback_later(min(seconds, 20 * _DAY) + _ORPHAN_SECONDS, exit=True, file=nowhere)
        return pickle.dumps(("returned", function(*arguments, *[tell] * is_heard)))
    except MemoryError:
        return pickle.dumps(("memory", None))
    except Exception as error:
        return pickle.dumps(("failed", described(error)))
    finally:
        faulthandler.cancel_dump_traceback_later()


def _send(pipe: IO[bytes], message: bytes) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def _received(pipe: IO[bytes]) -> Iterator[bytes]:
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            yield pickle.load(pipe)
