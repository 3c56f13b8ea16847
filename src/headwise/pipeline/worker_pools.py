"""The two kinds of worker pool: local processes, and a Dask cluster."""

import logging
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Future, wait
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any, Protocol

from headwise.errors import HeadwiseError, InputError, UsageError, format_cause

_logger = logging.getLogger(__name__)

_CONNECT_TIMEOUT_S = 10
_POLL_INTERVAL_S = 2.0
# A queueing system can take minutes to start the first worker; a restart takes seconds.
_FIRST_WORKER_TIMEOUT_S = 600.0
_LOST_WORKERS_TIMEOUT_S = 30.0
# A cluster may grow during the run.
_MIN_CLUSTER_WORKER_COUNT = 4


class WorkerDiedError(Exception):
    """A worker process ended while it ran a function, or one that ran beside it."""


class WorkerPool(Protocol):
    """Runs functions in other processes."""

    worker_count: int

    def submit[T](self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        """Schedule a call."""

    def get_result[T](self, future: Future[T]) -> T:
        """Wait for a call. After a `WorkerDiedError`, the pool accepts new calls."""

    def close(self) -> None:
        """Abandon the unfinished calls."""


class ProcessPool:
    """Local worker processes, which exit when this process does, even if it is killed."""

    def __init__(self, worker_count: int) -> None:
        self.worker_count = worker_count
        self._start_workers()

    def submit[T](self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        try:
            with _block_sigint():
                return self._executor.submit(function, *arguments)
        except BrokenExecutor as error:
            future: Future[T] = Future()
            future.set_exception(error)
            return future

    def get_result[T](self, future: Future[T]) -> T:
        try:
            return future.result()
        except BrokenExecutor as error:
            self.close()
            self._start_workers()
            raise WorkerDiedError from error

    def close(self) -> None:
        self._writer.close()
        self._executor.shutdown()
        self._reader.close()

    def _start_workers(self) -> None:
        # Unlike the standard pool, loky needs no main guard in the caller and can send lambdas.
        import loky

        self._reader, self._writer = multiprocessing.Pipe(duplex=False)
        self._executor = loky.ProcessPoolExecutor(
            self.worker_count, initializer=_initialize_worker, initargs=(self._reader,)
        )


class ClusterPool:
    """The workers of a Dask scheduler.

    Raises
    ------
    InputError
        If Dask is not installed or the scheduler does not respond.
    """

    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError as error:
            raise UsageError("a cluster needs Dask: pip install distributed") from error
        try:
            self._client = distributed.Client(
                address, timeout=_CONNECT_TIMEOUT_S, set_as_default=False
            )
        except (OSError, ValueError) as error:
            reason = f"no Dask scheduler responds ({format_cause(error)})"
            raise InputError(reason, path=address) from error
        self._address = address
        self._executor = self._client.get_executor(pure=False)
        thread_count = self._count_threads()
        self._has_had_workers = thread_count > 0
        self.worker_count = max(thread_count, _MIN_CLUSTER_WORKER_COUNT)

    def submit[T](self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        with self._translate_connection_errors():
            return self._executor.submit(function, *arguments)

    def get_result[T](self, future: Future[T]) -> T:
        from distributed import KilledWorker

        idle_since = None
        while not wait([future], _POLL_INTERVAL_S).done:
            if self._count_threads():
                idle_since, self._has_had_workers = None, True
                continue
            timeout_s = (
                _LOST_WORKERS_TIMEOUT_S if self._has_had_workers else _FIRST_WORKER_TIMEOUT_S
            )
            if idle_since is None:
                idle_since = time.monotonic()
                _logger.warning("%s: no workers; waiting up to %g s", self._address, timeout_s)
            elif time.monotonic() - idle_since > timeout_s:
                raise HeadwiseError(f"no workers for {timeout_s:g} s", path=self._address)
        self._has_had_workers = True
        try:
            with self._translate_connection_errors():
                return future.result()
        except KilledWorker as error:
            raise WorkerDiedError from error

    def close(self) -> None:
        # Closing cancels an attempt to reconnect, which Dask logs with a traceback.
        dask_logger = logging.getLogger("distributed.client")
        was_disabled, dask_logger.disabled = dask_logger.disabled, True
        try:
            self._client.close()
        finally:
            dask_logger.disabled = was_disabled

    def _count_threads(self) -> int:
        with self._translate_connection_errors():
            return sum(self._client.nthreads().values())

    @contextmanager
    def _translate_connection_errors(self) -> Iterator[None]:
        try:
            yield
        except HeadwiseError:
            raise
        except Exception as error:
            if isinstance(error, CancelledError) or self._client.status != "running":
                reason = "the connection to the Dask scheduler was lost"
                raise HeadwiseError(reason, path=self._address) from error
            raise


@contextmanager
def _block_sigint() -> Iterator[None]:
    """Start workers with SIGINT blocked, so that Ctrl-C during their imports prints nothing."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


def _initialize_worker(reader: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_when_closed, args=(reader,), daemon=True).start()


def _exit_when_closed(reader: Connection) -> None:
    # Only the parent holds the other end, which closes when it shuts the pool down or dies.
    with suppress(EOFError, OSError):
        reader.recv()
    os._exit(1)
