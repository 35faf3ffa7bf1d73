"""Decorators that make a client's method of a function that only describes its call.

On a `Client` the method blocks. On an `AsyncClient` it is a coroutine or, for a list, gives an
asynchronous iterator.
"""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from functools import wraps
from typing import Any, Concatenate, Generic, ParamSpec, Protocol, TypeVar, overload

from ._async_connection import AsyncConnection
from ._call import Call, Pages
from ._connection import Connection

P = ParamSpec("P")
T = TypeVar("T")


class Blocking(Protocol):
    _connection: Connection


class Awaiting(Protocol):
    _connection: AsyncConnection


class unary(Generic[P, T]):
    def __init__(self, describe: Callable[Concatenate[Any, P], Call[T]]) -> None:
        self._describe = describe

    @overload
    def __get__(self, client: Blocking, _: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, client: Awaiting, _: type) -> Callable[P, Coroutine[Any, Any, T]]: ...
    def __get__(self, client: Any, _: type) -> Any:
        return _bound(self._describe, client, "call")


class paged(Generic[P, T]):
    def __init__(self, describe: Callable[Concatenate[Any, P], Pages[T]]) -> None:
        self._describe = describe

    @overload
    def __get__(self, client: Blocking, _: type) -> Callable[P, Iterator[T]]: ...
    @overload
    def __get__(self, client: Awaiting, _: type) -> Callable[P, AsyncIterator[T]]: ...
    def __get__(self, client: Any, _: type) -> Any:
        return _bound(self._describe, client, "pages")


def _bound(describe: Any, client: Any, way: str) -> Any:
    @wraps(describe)
    def method(self: Any, *arguments: Any, **options: Any) -> Any:
        return getattr(self._connection, way)(describe(self, *arguments, **options))

    return method.__get__(client) if client is not None else method
