"""Your own code behind a `send: worker` port."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from datetime import timedelta
from queue import SimpleQueue

import grpc

from . import v1
from ._connection import Connection, Error, backoff

# The most bytes of results in one request. A single larger result is sent alone.
_BATCH_BYTES_MAX = 1 << 20

_log = logging.getLogger("fermata")

# What is yet to be sent on one stream. `None` ends it.
_Requests = SimpleQueue[v1.WorkRequest | None]


class Failure(Exception):
    """Raise it from a handler to fail the task.

    A `final` one fails the delivery at once. Otherwise the port's `retry` says what happens next,
    and the next attempt comes no sooner than `retry_after` seconds.
    """

    def __init__(self, reason: str, *, final: bool = False, retry_after: float = 0) -> None:
        super().__init__(reason)
        self.final, self.retry_after = bool(final), retry_after
        # Converted here, so that a wrong value raises inside the handler.
        self._pause = timedelta(seconds=retry_after)


@dataclass(frozen=True)
class Task:
    """One attempt to deliver a message."""

    message_id: str
    type: str
    content_type: str
    body: bytes
    properties: Mapping[str, str]
    idempotency_key: str
    """The same for each attempt to deliver this message, and for no other."""
    attempt: int
    """Counts from 1."""
    sequence: int | None
    """At an ordered port, a number that grows from each message of a key to the next."""
    lease: float
    """The attempt fails if it has no result this many seconds after it was sent."""
    traceparent: str
    """The W3C trace context to continue, or empty."""
    _id: int = field(repr=False)
    _requests: _Requests = field(repr=False)

    def extend(self, seconds: float) -> None:
        """Asks for the task to be left with this worker for at least this long from now."""
        extension = v1.LeaseExtension(id=self._id, lease=timedelta(seconds=seconds))
        self._requests.put(v1.WorkRequest(extensions=[extension]))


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
            pauses, since = backoff(), time.monotonic()
            told = ""
            while not self._is_stopping:
                try:
                    self._serve(handler, threads)
                    pauses, since = backoff(), time.monotonic()
                except Error as error:
                    # Its application may be about to be deployed.
                    is_early = (
                        error.status == grpc.StatusCode.NOT_FOUND
                        and time.monotonic() - since < self._connection.patience
                    )
                    if not (error.is_transient or is_early):
                        raise
                    level = logging.INFO if str(error) == told else logging.WARNING
                    _log.log(level, "the worker cannot connect yet: %s", error)
                    told = str(error)
                time.sleep(next(pauses))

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
                        threads.submit(_handle, handler, task, self._requests)
        finally:
            self._requests.put(None)

    def _open(self) -> Iterator[v1.WorkRequest]:
        self._requests.put(None)
        self._requests = _Requests()
        # `stop` may have signalled the queue that has just been replaced.
        if self._is_stopping:
            self.stop()
        return _batches(self._hello, self._requests)


def encode(body: bytes | str) -> bytes:
    return body.encode() if isinstance(body, str) else body


def _batches(hello: v1.WorkRequest, requests: _Requests) -> Iterator[v1.WorkRequest]:
    """Joins the requests that are ready into one."""
    yield hello
    while (batch := requests.get()) is not None:
        size = batch.ByteSize()
        while size < _BATCH_BYTES_MAX and not requests.empty():
            if (more := requests.get()) is None:
                return
            size += more.ByteSize()
            batch.MergeFrom(more)
        yield batch


def _handle(handler: Handler, sent: v1.Task, requests: _Requests) -> None:
    task = Task(
        message_id=sent.message_id,
        type=sent.type,
        content_type=sent.content_type,
        body=sent.body,
        properties=dict(sent.properties),
        idempotency_key=sent.idempotency_key,
        attempt=sent.attempt,
        sequence=sent.sequence if sent.HasField("sequence") else None,
        lease=sent.lease.ToTimedelta().total_seconds(),
        traceparent=sent.traceparent,
        _id=sent.id,
        _requests=requests,
    )
    try:
        body = handler(task)
        result = v1.TaskResult(id=sent.id, body=None if body is None else encode(body))
    # A task with no result would keep its credit for ever, and nothing else sees the exception.
    except BaseException as error:
        result = v1.TaskResult(id=sent.id, failure=_failure(error, task))
    requests.put(v1.WorkRequest(results=[result]))


def _failure(error: BaseException, task: Task) -> v1.TaskFailure:
    if not isinstance(error, Failure):
        _log.error("the handler failed on %s", task.message_id, exc_info=error)
        error = Failure(f"{type(error).__name__}: {error}")
    # A file's name, for one, can hold what UTF-8 cannot.
    reason = str(error).encode(errors="backslashreplace").decode()
    return v1.TaskFailure(reason=reason, final=error.final, retry_after=error._pause)
