"""Connections to the nodes, for asyncio. Each method does what `Connection`'s does."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from functools import cached_property
from typing import Any, TypeVar

import grpc
from google.protobuf.message import Message
from grpc import aio

from ._call import PROBE, Call, Pages
from ._failover import Attempts, Nodes, error_of, serialize

T = TypeVar("T")
M = TypeVar("M", bound=Message)


class AsyncConnection:
    def __init__(self, nodes: Nodes) -> None:
        self.nodes = nodes

    @cached_property
    def _channels(self) -> list[aio.Channel]:
        """A channel belongs to the loop that is running, and there may be none before a call."""
        return self.nodes.channels(aio.insecure_channel, aio.secure_channel)

    async def close(self) -> None:
        for channel in self._channels:
            await channel.close(None)

    async def call(self, call: Call[T]) -> T:
        if call.is_sent_once:
            return await self._once(lambda it: self._unary(it, call))
        return await self._retry(lambda it: self._unary(it, call), self.nodes.patience)

    async def pages(self, pages: Pages[T]) -> AsyncIterator[T]:
        while call := pages.next_call():
            for item in await self.call(call):
                yield item

    async def upload(self, method: str, requests: AsyncIterator[Message], answer: type[M]) -> M:
        async def send(channel: aio.Channel) -> M:
            stub: Any = channel.stream_unary(f"/fermata.v1.{method}", serialize, answer.FromString)
            response: M = await stub(requests, metadata=self.nodes.metadata)
            return response

        return await self._once(send)

    async def stream(
        self,
        method: str,
        requests: Message | Callable[[], AsyncIterator[Message]],
        answer: type[M],
        patience: float,
        *,
        must_be_whole: bool = False,
    ) -> AsyncGenerator[M, None]:
        async def start(channel: Any) -> tuple[Any, Any]:
            kind = channel.stream_stream if callable(requests) else channel.unary_stream
            stub = kind(f"/fermata.v1.{method}", serialize, answer.FromString)
            sent = requests() if callable(requests) else requests
            responses = stub(sent, metadata=self.nodes.metadata)
            return await responses.read(), responses

        response, rest = await self._retry(start, patience)
        try:
            while isinstance(response, answer):
                yield response
                response = await rest.read()
        except grpc.RpcError as failed:
            if must_be_whole:
                raise error_of(failed) from None
        finally:
            rest.cancel()

    async def _unary(self, channel: aio.Channel, call: Call[T]) -> T:
        stub: Any = channel.unary_unary(f"/fermata.v1.{call.method}", serialize, call.parse)
        return call.result(await stub(call.request, metadata=self.nodes.metadata))

    async def _once(self, send: Callable[[aio.Channel], Awaitable[T]]) -> T:
        async def probe(channel: aio.Channel) -> aio.Channel:
            await self._unary(channel, PROBE)
            return channel

        channel = await self._retry(probe, self.nodes.patience)
        try:
            return await send(channel)
        except grpc.RpcError as failed:
            raise self.nodes.blame(self._channels.index(channel), failed) from None

    async def _retry(self, send: Callable[[aio.Channel], Awaitable[T]], patience: float) -> T:
        attempts = Attempts(self.nodes, patience)
        while True:
            try:
                return await send(self._channels[attempts.index])
            except grpc.RpcError as failed:
                await asyncio.sleep(attempts.pause_after(failed))
