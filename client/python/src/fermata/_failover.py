"""The rules for trying again, which both kinds of connection follow."""

from __future__ import annotations

import random
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import grpc
from google.protobuf.message import Message

C = TypeVar("C")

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


def error_of(failed: grpc.RpcError) -> Error:
    metadata: Any = failed.trailing_metadata() or ()
    code = next((value for key, value in metadata if key == "fermata-code"), None)
    return Error(failed.details() or failed.code().name, failed.code(), code)


def serialize(message: Message) -> bytes:
    return message.SerializeToString()


def backoff() -> Iterator[float]:
    """Pauses that grow. Jitter keeps the clients of a restarted node from returning together."""
    pause = _BACKOFF_FIRST
    while True:
        yield pause * random.uniform(0.5, 1)
        pause = min(2 * pause, _BACKOFF_MAX)


class Nodes:
    """How to reach a cluster, and which of its nodes to try first."""

    def __init__(
        self,
        addresses: str | Sequence[str],
        token: str | None,
        tls_ca: bytes | None,
        patience: float,
    ) -> None:
        addresses = addresses.split(",") if isinstance(addresses, str) else addresses
        addresses = [it.strip().removeprefix("http://").rstrip("/") for it in addresses]
        if not addresses or not all(it.rpartition(":")[2].isdigit() for it in addresses):
            raise ValueError(f"expected addresses such as 127.0.0.1:7700, not {addresses}")
        self._addresses, self._tls_ca = addresses, tls_ca
        self.patience = patience
        self.metadata = () if token is None else (("authorization", f"Bearer {token}"),)
        self.preferred = 0

    def __len__(self) -> int:
        return len(self._addresses)

    def channels(self, plain: Callable[..., C], secure: Callable[..., C]) -> list[C]:
        """One for each node, from gRPC's `insecure_channel` and `secure_channel`."""

        def channel(address: str) -> C:
            if self._tls_ca is None and not address.startswith("https://"):
                return plain(address, _OPTIONS)
            credentials = grpc.ssl_channel_credentials(self._tls_ca)
            return secure(address.removeprefix("https://"), credentials, _OPTIONS)

        return [channel(address) for address in self._addresses]

    def blame(self, index: int, failed: grpc.RpcError) -> Error:
        """Prefers the next node, if the failure may be this one's."""
        error = error_of(failed)
        if error.is_transient:
            self.preferred = (index + 1) % len(self)
        return error


class Attempts:
    """Goes round the nodes for one call, until patience after its first failure has run out."""

    def __init__(self, nodes: Nodes, patience: float) -> None:
        self.index = self._first = nodes.preferred
        self._nodes, self._patience, self._pauses = nodes, patience, backoff()
        self._deadline: float | None = None
        self._telling: Error | None = None

    def pause_after(self, failed: grpc.RpcError) -> float:
        """Moves to the next node, and says how long to wait. Raises `Error` to give up."""
        error = self._nodes.blame(self.index, failed)
        if not error.is_transient:
            raise error from None
        # Report a node's refusal rather than that another node was unreachable.
        if self._telling is None or error.code or not self._telling.code:
            self._telling = error
        self._deadline = self._deadline or time.monotonic() + self._patience
        self.index = (self.index + 1) % len(self._nodes)
        if self.index != self._first:
            return 0
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise self._telling from None
        return min(next(self._pauses), left)
