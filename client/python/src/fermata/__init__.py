"""The Python SDK for Fermata.

A `Client` has one method for each call of the gRPC API, whose messages are in `v1`. A `Worker` runs
your own code behind a `send: worker` port. `AsyncClient` and `AsyncWorker` do the same for asyncio.
"""

from . import v1
from ._async_client import AsyncClient
from ._async_worker import AsyncWorker
from ._client import Client
from ._failover import Error
from ._task import Failure, Task
from ._worker import Worker

__all__ = ["AsyncClient", "AsyncWorker", "Client", "Error", "Failure", "Task", "Worker", "v1"]
