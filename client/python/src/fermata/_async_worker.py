"""Your own coroutine behind a `send: worker` port."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing

from . import v1
from ._async_connection import AsyncConnection
from ._failover import Error
from ._session import Reconnection, joined
from ._task import Send, Task, complete, fail, task_of

_Requests = asyncio.Queue[v1.WorkRequest | None]

Handler = Callable[[Task], Awaitable[bytes | str | None]]


class AsyncWorker:
    """Takes the messages of one port. `AsyncClient.worker` makes one."""

    def __init__(
        self, connection: AsyncConnection, application: str, port: str, concurrency: int
    ) -> None:
        self._connection = connection
        self._hello = v1.WorkRequest(application=application, port=port, credit=concurrency)
        # The tasks of a lost connection keep their places, and so count until they end.
        self._places = asyncio.Semaphore(concurrency)
        self._running: set[asyncio.Task[None]] = set()
        self._requests = _Requests()
        self._send: Send = lambda _: None
        self._is_stopping = False

    async def run(self, handler: Handler) -> None:
        """Awaits `handler` for each task, and answers with what it returns, as `Worker.run` does.

        Cancelling it cancels the handlers and drops the connection, so their tasks are retried.
        """
        reconnection = Reconnection(self._connection.nodes.patience)
        try:
            while not self._is_stopping:
                refusal = None
                try:
                    await self._serve(handler)
                except Error as error:
                    refusal = error
                await asyncio.sleep(reconnection.pause_after(refusal))
        except BaseException:
            for running in self._running:
                running.cancel()
            raise
        finally:
            await asyncio.gather(*self._running, return_exceptions=True)

    def stop(self) -> None:
        """Makes `run` finish its tasks and return. Any thread or signal handler may call it."""
        self._is_stopping = True
        self._send(v1.WorkRequest(leaving=True))

    async def _serve(self, handler: Handler) -> None:
        responses = self._connection.stream("WorkerService/Work", self._open, v1.WorkResponse, 0)
        try:
            async with aclosing(responses):
                async for response in responses:
                    for task in response.tasks:
                        running = asyncio.create_task(
                            self._handle(handler, task_of(task, self._send))
                        )
                        self._running.add(running)
                        running.add_done_callback(self._running.discard)
        finally:
            self._send = lambda _: None
            self._requests.put_nowait(None)

    def _open(self) -> AsyncIterator[v1.WorkRequest]:
        self._requests.put_nowait(None)
        self._requests = requests = _Requests()
        loop = asyncio.get_running_loop()

        def send(request: v1.WorkRequest) -> None:
            loop.call_soon_threadsafe(requests.put_nowait, request)

        self._send = send
        # `stop` may have signalled the queue that has just been replaced.
        if self._is_stopping:
            self.stop()
        return _batches(self._hello, requests)

    async def _handle(self, handler: Handler, task: Task) -> None:
        async with self._places:
            try:
                complete(task, await handler(task))
            # A handler also meets a cancellation if what it awaits is cancelled.
            except (Exception, asyncio.CancelledError) as error:
                fail(task, error)


async def _batches(hello: v1.WorkRequest, requests: _Requests) -> AsyncIterator[v1.WorkRequest]:
    yield hello
    while batch := joined(await requests.get(), requests):
        yield batch
