"""Connections to the nodes, and the rules for trying again.

Invariant: a call that is not safe to repeat is sent once.
"""

from __future__ import annotations

import random
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any, TypeVar

import grpc
from google.protobuf.message import Message

from . import v1

T = TypeVar("T")
M = TypeVar("M", bound=Message)

_BACKOFF_FIRST = 0.02
_BACKOFF_MAX = 1.0
_OPTIONS = [
    # How large a message may be is for the node to say.
    ("grpc.max_receive_message_length", -1),
    ("grpc.enable_http_proxy", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1_000),
    # Despite its name, this is how long a connection may take.
    ("grpc.min_reconnect_backoff_ms", 2_000),
    # Calls have no deadline, since some wait as long as the work takes. Pings find a dead node.
    ("grpc.keepalive_time_ms", 5_000),
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.http2.ping_timeout_ms", 10_000),
    ("grpc.http2.max_pings_without_data", 0),
]


class Error(Exception):
    """A call has failed.

    `status` is the gRPC status. `code` is Fermata's own, such as `Malformed`, if a node gave one.
    """

    def __init__(self, message: str, status: grpc.StatusCode, code: str | None = None) -> None:
        super().__init__(message, status, code)
        self.message, self.status, self.code = message, status, code

    def __str__(self) -> str:
        if self.code is None or self.message.startswith(self.code):
            return self.message
        return f"{self.code}: {self.message}"

    @property
    def is_transient(self) -> bool:
        """Whether the trouble is with the cluster or the network, and so may pass."""
        return self.status in (
            grpc.StatusCode.UNAVAILABLE,
            grpc.StatusCode.RESOURCE_EXHAUSTED,
            grpc.StatusCode.CANCELLED,
        )


def _error(failed: grpc.RpcError) -> Error:
    metadata: Any = failed.trailing_metadata() or ()
    code = dict(metadata).get("fermata-code")
    return Error(failed.details() or failed.code().name, failed.code(), code)


def backoff() -> Iterator[float]:
    """Pauses that grow. Jitter keeps the clients of a restarted node from returning together."""
    pause = _BACKOFF_FIRST
    while True:
        yield pause * random.uniform(0.5, 1)
        pause = min(2 * pause, _BACKOFF_MAX)


def _channel(address: str, tls_ca: bytes | None) -> grpc.Channel:
    if tls_ca is None and not address.startswith("https://"):
        return grpc.insecure_channel(address, _OPTIONS)
    credentials = grpc.ssl_channel_credentials(tls_ca)
    return grpc.secure_channel(address.removeprefix("https://"), credentials, _OPTIONS)


class Connection:
    def __init__(
        self, addresses: Sequence[str], token: str | None, tls_ca: bytes | None, patience: float
    ) -> None:
        addresses = [it.strip().removeprefix("http://").rstrip("/") for it in addresses]
        if not addresses or not all(it.rpartition(":")[2].isdigit() for it in addresses):
            raise ValueError(f"expected addresses such as 127.0.0.1:7700, not {addresses}")
        self.patience = patience
        self._channels = [_channel(address, tls_ca) for address in addresses]
        self._metadata = () if token is None else (("authorization", f"Bearer {token}"),)
        self._preferred = 0

    def close(self) -> None:
        for channel in self._channels:
            channel.close()

    def call(self, method: str, request: Message, answer: type[M]) -> M:
        return self._retry(lambda it: self._unary(it, method, request, answer), self.patience)

    def call_once(self, method: str, request: Message, answer: type[M]) -> M:
        return self._once(lambda it: self._unary(it, method, request, answer))

    def upload(self, method: str, requests: Iterator[Message], answer: type[M]) -> M:
        def send(channel: grpc.Channel) -> M:
            stub = channel.stream_unary(f"/fermata.v1.{method}", _encode, answer.FromString)
            response: M = stub(requests, metadata=self._metadata)
            return response

        return self._once(send)

    def _once(self, send: Callable[[grpc.Channel], T]) -> T:
        # gRPC does not tell whether a failed call was sent, so a harmless one finds a live node.
        def probe(channel: grpc.Channel) -> grpc.Channel:
            status = v1.GetStatusRequest()
            self._unary(channel, "ClusterService/GetStatus", status, v1.GetStatusResponse)
            return channel

        channel = self._retry(probe, self.patience)
        try:
            return send(channel)
        except grpc.RpcError as failed:
            error = _error(failed)
        if error.is_transient:
            self._preferred = (self._channels.index(channel) + 1) % len(self._channels)
        raise error

    def stream(
        self,
        method: str,
        requests: Callable[[], Iterator[Message]],
        answer: type[M],
        patience: float,
        *,
        must_be_whole: bool = False,
    ) -> Generator[M, None, None]:
        """After the first response, a failure only ends the stream, unless it `must_be_whole`."""

        def start(channel: grpc.Channel) -> tuple[M | None, Any]:
            stub = channel.stream_stream(f"/fermata.v1.{method}", _encode, answer.FromString)
            responses = stub(requests(), metadata=self._metadata)
            return next(responses, None), responses

        first, rest = self._retry(start, patience)
        try:
            if first is not None:
                yield first
                yield from rest
        except grpc.RpcError as failed:
            if must_be_whole:
                raise _error(failed) from None
        finally:
            rest.cancel()

    def _unary(self, channel: grpc.Channel, method: str, request: Message, answer: type[M]) -> M:
        stub = channel.unary_unary(f"/fermata.v1.{method}", _encode, answer.FromString)
        response: M = stub(request, metadata=self._metadata)
        return response

    def _retry(self, send: Callable[[grpc.Channel], T], patience: float) -> T:
        """Tries each node in turn, until patience after the first failure has run out."""
        index, pauses = self._preferred, backoff()
        deadline: float | None = None
        telling: Error | None = None
        while True:
            for _ in self._channels:
                try:
                    return send(self._channels[index])
                except grpc.RpcError as failed:
                    error = _error(failed)
                if not error.is_transient:
                    raise error
                # Report a node's refusal rather than that another node was unreachable.
                if telling is None or error.code or not telling.code:
                    telling = error
                deadline = deadline or time.monotonic() + patience
                self._preferred = index = (index + 1) % len(self._channels)
            assert deadline and telling, "there is at least one node"
            left = deadline - time.monotonic()
            if left <= 0:
                raise telling
            time.sleep(min(next(pauses), left))


def _encode(message: Message) -> bytes:
    return message.SerializeToString()
