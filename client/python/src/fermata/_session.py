"""What both kinds of worker do on their stream, and between two streams."""

from __future__ import annotations

import logging
import time
from typing import Protocol

import grpc

from . import v1
from ._failover import Error, backoff
from ._task import log

# The most bytes of results in one request. A single larger result is sent alone.
_BATCH_BYTES_MAX = 1 << 20


class Requests(Protocol):
    """What is yet to be sent on one stream. `None` ends it."""

    def empty(self) -> bool: ...
    def get_nowait(self) -> v1.WorkRequest | None: ...


def joined(batch: v1.WorkRequest | None, requests: Requests) -> v1.WorkRequest | None:
    """Adds the requests that are ready to `batch`. `None` if the stream has ended."""
    size = batch.ByteSize() if batch else 0
    while batch and size < _BATCH_BYTES_MAX and not requests.empty():
        if (more := requests.get_nowait()) is None:
            return None
        size += more.ByteSize()
        batch.MergeFrom(more)
    return batch


class Reconnection:
    """Decides whether a worker connects again, and when."""

    def __init__(self, patience: float) -> None:
        self._patience, self._told = patience, ""
        self._pauses, self._since = backoff(), time.monotonic()

    def pause_after(self, error: Error | None) -> float:
        """`error` is why it could not connect, if so. It is raised if it will not pass."""
        if error is None:
            self._pauses, self._since = backoff(), time.monotonic()
            return next(self._pauses)
        # Its application may be about to be deployed.
        is_missing = error.status == grpc.StatusCode.NOT_FOUND
        is_early = is_missing and time.monotonic() - self._since < self._patience
        if not (error.is_transient or is_early):
            raise error
        level = logging.INFO if str(error) == self._told else logging.WARNING
        log.log(level, "the worker cannot connect yet: %s", error)
        self._told = str(error)
        return next(self._pauses)
