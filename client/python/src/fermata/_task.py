"""A worker's task, and what its handler makes of it."""

from __future__ import annotations

import logging
from asyncio import CancelledError
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta

from . import v1

log = logging.getLogger("fermata")

# Queues a request on the stream that a task came by. It never blocks.
Send = Callable[[v1.WorkRequest], None]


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
    _send: Send = field(repr=False)

    def extend(self, seconds: float) -> None:
        """Asks for the task to be left with this worker for at least this long from now."""
        extension = v1.LeaseExtension(id=self._id, lease=timedelta(seconds=seconds))
        self._send(v1.WorkRequest(extensions=[extension]))


def encode(body: bytes | str) -> bytes:
    return body.encode() if isinstance(body, str) else body


def task_of(sent: v1.Task, send: Send) -> Task:
    return Task(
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
        _send=send,
    )


def complete(task: Task, body: bytes | str | None) -> None:
    result = v1.TaskResult(id=task._id, body=None if body is None else encode(body))
    task._send(v1.WorkRequest(results=[result]))


def fail(task: Task, error: BaseException) -> None:
    if not isinstance(error, Failure):
        if not isinstance(error, CancelledError):
            log.error("the handler failed on %s", task.message_id, exc_info=error)
        error = Failure(f"{type(error).__name__}: {error}")
    # A file's name, for one, can hold what UTF-8 cannot.
    reason = str(error).encode(errors="backslashreplace").decode()
    failure = v1.TaskFailure(reason=reason, final=error.final, retry_after=error._pause)
    task._send(v1.WorkRequest(results=[v1.TaskResult(id=task._id, failure=failure)]))
