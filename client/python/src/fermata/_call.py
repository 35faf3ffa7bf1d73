"""A call of the API as data, so that it is written once for both kinds of client."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from google.protobuf.message import Message

from . import v1

T = TypeVar("T")
M = TypeVar("M", bound=Message)


@dataclass(frozen=True)
class Call(Generic[T]):
    method: str
    request: Message
    parse: Callable[[bytes], Any]
    result: Callable[[Any], T]
    is_sent_once: bool


def call(method: str, request: Message, answer: type[M], result: Callable[[M], T]) -> Call[T]:
    """One that is safe to repeat."""
    return Call(method, request, answer.FromString, result, is_sent_once=False)


def once(method: str, request: Message, answer: type[M], result: Callable[[M], T]) -> Call[T]:
    """One that is never sent twice."""
    return Call(method, request, answer.FromString, result, is_sent_once=True)


def whole(response: M) -> M:
    return response


def nothing(_: Message) -> None:
    pass


# gRPC does not tell whether a failed call was sent, so this harmless one finds a live node first.
PROBE = call("ClusterService/GetStatus", v1.GetStatusRequest(), v1.GetStatusResponse, nothing)


class Pages(Generic[T]):
    """The calls that go through a list."""

    def __init__(
        self, method: str, request: Any, answer: type[M], items: Callable[[M], Iterable[T]]
    ) -> None:
        def result(page: Any) -> Iterable[T]:
            request.page_token, self._has_ended = page.next_page_token, not page.next_page_token
            return items(page)

        self._call, self._has_ended = call(method, request, answer, result), False

    def next_call(self) -> Call[Iterable[T]] | None:
        return None if self._has_ended else self._call
