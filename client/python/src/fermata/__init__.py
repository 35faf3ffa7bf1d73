"""The Python SDK for Fermata.

A `Client` has one method for each call of the gRPC API, whose messages are in `v1`. A `Worker` runs
your own code behind a `send: worker` port.
"""

from . import v1
from ._client import Client
from ._connection import Error
from ._worker import Failure, Task, Worker

__all__ = ["Client", "Error", "Failure", "Task", "Worker", "v1"]
