"""Your own code behind a `send: worker` port, on threads."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import closing
from queue import SimpleQueue

from . import v1
from ._connection import Connection
from ._failover import Error
from ._session import Reconnection, joined
from ._task import Task, complete, fail, task_of

_Requests = SimpleQueue[v1.WorkRequest | None]

Handler = Callable[[Task], bytes | str | None]


class Worker:
    """Takes the messages of one port. `Client.worker` makes one."""

    def __init__(
        self, connection: Connection, application: str, port: str, concurrency: int
    ) -> None:
        self._connection = connection
        self._hello = v1.WorkRequest(application=application, port=port, credit=concurrency)
        self._requests = _Requests()
        self._is_stopping = False

    def run(self, handler: Handler) -> None:
        """Calls `handler` for each task, on a pool of threads, and answers with what it returns.

        Any exception but a final `Failure` is a retryable failure. It connects again for as long as
        it takes, and returns only after `stop`. It raises `Error` if it is refused, or if the port
        does not exist for as long as the client's patience.
        """
        # The tasks of a lost connection keep their threads, and so count until they end.
        with ThreadPoolExecutor(self._hello.credit, "fermata-worker") as threads:
            reconnection = Reconnection(self._connection.nodes.patience)
            while not self._is_stopping:
                refusal = None
                try:
                    self._serve(handler, threads)
                except Error as error:
                    refusal = error
                time.sleep(reconnection.pause_after(refusal))

    def stop(self) -> None:
        """Makes `run` finish its tasks and return. Any thread or signal handler may call it."""
        self._is_stopping = True
        self._requests.put(v1.WorkRequest(leaving=True))

    def _serve(self, handler: Handler, threads: Executor) -> None:
        responses = self._connection.stream("WorkerService/Work", self._open, v1.WorkResponse, 0)
        try:
            with closing(responses):
                for response in responses:
                    for task in response.tasks:
                        threads.submit(_handle, handler, task_of(task, self._requests.put))
        finally:
            self._requests.put(None)

    def _open(self) -> Iterator[v1.WorkRequest]:
        self._requests.put(None)
        self._requests = _Requests()
        # `stop` may have signalled the queue that has just been replaced.
        if self._is_stopping:
            self.stop()
        return _batches(self._hello, self._requests)


def _batches(hello: v1.WorkRequest, requests: _Requests) -> Iterator[v1.WorkRequest]:
    yield hello
    while batch := joined(requests.get(), requests):
        yield batch


def _handle(handler: Handler, task: Task) -> None:
    try:
        complete(task, handler(task))
    # A task with no result would keep its credit for ever, and nothing else sees the exception.
    except BaseException as error:
        fail(task, error)
