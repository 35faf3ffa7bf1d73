"""The client for asyncio."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing
from typing import BinaryIO

from . import v1
from ._api import ENDED, RESTORE_CHUNK_BYTES, Api
from ._async_connection import AsyncConnection
from ._async_worker import AsyncWorker
from ._failover import Nodes


class AsyncClient(Api):
    """A `Client` for the tasks of one event loop.

    Each method is awaited, and what gives an iterator there is read with `async for`.
    """

    def __init__(
        self,
        addresses: str | Sequence[str] = "127.0.0.1:7700",
        *,
        token: str | None = None,
        tls_ca: bytes | None = None,
        patience: float = 30,
    ) -> None:
        self._connection = AsyncConnection(Nodes(addresses, token, tls_ca, patience))

    async def close(self) -> None:
        """Closes the connections. Stop its workers first."""
        await self._connection.close()

    async def __aenter__(self) -> AsyncClient:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def worker(self, application: str, port: str, *, concurrency: int = 64) -> AsyncWorker:
        """A worker for a `send: worker` port. Whichever node it reaches, it gets work from all."""
        return AsyncWorker(self._connection, application, port, concurrency)

    async def watch_instance(self, id: str) -> AsyncIterator[v1.GetInstanceResponse]:
        """An instance as it is now, and again whenever it has changed, until it has ended."""
        told = None
        while told is None or told.instance.state not in ENDED:
            changes = self._connection.stream(
                "InstanceService/WatchInstance",
                v1.WatchInstanceRequest(id=id),
                v1.WatchInstanceResponse,
                self._connection.nodes.patience,
            )
            async with aclosing(changes):
                async for change in changes:
                    # A new connection starts with the current state, which may have been yielded.
                    if change.current != told:
                        told = change.current
                        yield told

    async def backup(self, to: BinaryIO) -> None:
        """Writes a consistent snapshot of all partitions. After an error, discard the output."""
        responses = self._connection.stream(
            "ClusterService/Backup",
            v1.BackupRequest(),
            v1.BackupResponse,
            self._connection.nodes.patience,
            must_be_whole=True,
        )
        async with aclosing(responses):
            async for response in responses:
                await asyncio.to_thread(to.write, response.chunk)

    async def restore(self, backup: BinaryIO) -> v1.RestoreResponse:
        """Loads a backup into a new cluster. After an error, it is safe to give it again."""

        async def requests() -> AsyncIterator[v1.RestoreRequest]:
            while chunk := await asyncio.to_thread(backup.read, RESTORE_CHUNK_BYTES):
                yield v1.RestoreRequest(chunk=chunk)

        method = "ClusterService/Restore"
        return await self._connection.upload(method, requests(), v1.RestoreResponse)
