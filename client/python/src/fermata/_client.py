"""The client for threads."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import BinaryIO

from . import v1
from ._api import ENDED, RESTORE_CHUNK_BYTES, Api
from ._connection import Connection
from ._failover import Nodes
from ._worker import Worker


class Client(Api):
    """A connection to a cluster, which threads may share.

    `addresses` are `HOST:PORT`, as a list or with commas between. Calls go to one node until it
    fails, and then to the next. What is safe to repeat is sent again for up to `patience` seconds
    after its first transient failure. A call that fails raises `Error`.

    An address that starts with `https://` uses TLS. So do all if `tls_ca`, the PEM of the
    authorities to trust, is given.
    """

    def __init__(
        self,
        addresses: str | Sequence[str] = "127.0.0.1:7700",
        *,
        token: str | None = None,
        tls_ca: bytes | None = None,
        patience: float = 30,
    ) -> None:
        self._connection = Connection(Nodes(addresses, token, tls_ca, patience))

    def close(self) -> None:
        """Closes the connections. Stop its workers first."""
        self._connection.close()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def worker(self, application: str, port: str, *, concurrency: int = 16) -> Worker:
        """A worker for a `send: worker` port. Whichever node it reaches, it gets work from all."""
        return Worker(self._connection, application, port, concurrency)

    def watch_instance(self, id: str) -> Iterator[v1.GetInstanceResponse]:
        """An instance as it is now, and again whenever it has changed, until it has ended.

        Changes that come close together arrive as one. It connects again by itself.
        """
        told = None
        while told is None or told.instance.state not in ENDED:
            for change in self._connection.stream(
                "InstanceService/WatchInstance",
                lambda: iter([v1.WatchInstanceRequest(id=id)]),
                v1.WatchInstanceResponse,
                self._connection.nodes.patience,
            ):
                # A new connection starts with the current state, which may have been yielded.
                if change.current != told:
                    told = change.current
                    yield told

    def backup(self, to: BinaryIO) -> None:
        """Writes a consistent snapshot of all partitions. After an error, discard the output."""
        for response in self._connection.stream(
            "ClusterService/Backup",
            lambda: iter([v1.BackupRequest()]),
            v1.BackupResponse,
            self._connection.nodes.patience,
            must_be_whole=True,
        ):
            to.write(response.chunk)

    def restore(self, backup: BinaryIO) -> v1.RestoreResponse:
        """Loads a backup into a new cluster. After an error, it is safe to give it again."""
        chunks = iter(lambda: backup.read(RESTORE_CHUNK_BYTES), b"")
        requests = (v1.RestoreRequest(chunk=it) for it in chunks)
        return self._connection.upload("ClusterService/Restore", requests, v1.RestoreResponse)
