"""Connections to the nodes, for threads.

Invariant: a call that is not safe to repeat is sent once.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Generator, Iterator
from typing import Any, TypeVar

import grpc
from google.protobuf.message import Message

from ._call import PROBE, Call, Pages
from ._failover import Attempts, Nodes, error_of, serialize

T = TypeVar("T")
M = TypeVar("M", bound=Message)


class Connection:
    def __init__(self, nodes: Nodes) -> None:
        self.nodes = nodes
        self._channels = nodes.channels(grpc.insecure_channel, grpc.secure_channel)

    def close(self) -> None:
        for channel in self._channels:
            channel.close()

    def call(self, call: Call[T]) -> T:
        if call.is_sent_once:
            return self._once(lambda it: self._unary(it, call))
        return self._retry(lambda it: self._unary(it, call), self.nodes.patience)

    def pages(self, pages: Pages[T]) -> Iterator[T]:
        while call := pages.next_call():
            yield from self.call(call)

    def upload(self, method: str, requests: Iterator[Message], answer: type[M]) -> M:
        def send(channel: grpc.Channel) -> M:
            stub = channel.stream_unary(f"/fermata.v1.{method}", serialize, answer.FromString)
            response: M = stub(requests, metadata=self.nodes.metadata)
            return response

        return self._once(send)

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
            stub = channel.stream_stream(f"/fermata.v1.{method}", serialize, answer.FromString)
            responses = stub(requests(), metadata=self.nodes.metadata)
            return next(responses, None), responses

        first, rest = self._retry(start, patience)
        try:
            if first is not None:
                yield first
                yield from rest
        except grpc.RpcError as failed:
            if must_be_whole:
                raise error_of(failed) from None
        finally:
            rest.cancel()

    def _unary(self, channel: grpc.Channel, call: Call[T]) -> T:
        stub = channel.unary_unary(f"/fermata.v1.{call.method}", serialize, call.parse)
        return call.result(stub(call.request, metadata=self.nodes.metadata))

    def _once(self, send: Callable[[grpc.Channel], T]) -> T:
        def probe(channel: grpc.Channel) -> grpc.Channel:
            self._unary(channel, PROBE)
            return channel

        channel = self._retry(probe, self.nodes.patience)
        try:
            return send(channel)
        except grpc.RpcError as failed:
            raise self.nodes.blame(self._channels.index(channel), failed) from None

    def _retry(self, send: Callable[[grpc.Channel], T], patience: float) -> T:
        attempts = Attempts(self.nodes, patience)
        while True:
            try:
                return send(self._channels[attempts.index])
            except grpc.RpcError as failed:
                time.sleep(attempts.pause_after(failed))
