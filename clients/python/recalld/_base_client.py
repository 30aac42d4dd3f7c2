"""What the two clients share: their settings, and how an operation becomes a method."""

import copy
import inspect
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Generic, Self, TypeVar, get_args

from recalld._operations.tenant import Tenant
from recalld._transport.channel import TLS, Endpoint, Metadata, bearer
from recalld._transport.executors import AsyncExecutor, BlockingExecutor
from recalld._transport.retry import CallOptions

Executor = TypeVar("Executor", BlockingExecutor, AsyncExecutor)
Method = TypeVar("Method", bound=Callable[..., Any])


class BaseClient(Generic[Executor]):
    _executor_class: type[Executor]

    def __init__(
        self,
        address: str | None = None,
        *,
        api_key: str | None = None,
        org_id: str = "",
        app_name: str = "",
        tls: TLS | bool = False,
        timeout: float = 60.0,
        retry_timeout: float = 30.0,
        max_message_bytes: int = 64 << 20,
        keepalive: float = 30.0,
        channel_options: Mapping[str, int | str] | None = None,
    ) -> None:
        """Sets up a client. It connects on its first call.

        Args:
            address: host:port, or any gRPC target. None: RECALLD_ADDRESS, or 127.0.0.1:50051.
            api_key: Sent as a bearer token, also without TLS. None: RECALLD_API_KEY, if set.
            org_id: Empty: the key's org, or "default" with auth off.
            app_name: The app of sessions, where a call names none. Empty: "default".
            tls: True trusts the public roots. A `TLS` names others, or a client certificate.
            timeout: Seconds for a call with its retries; for an iterator, for each page or batch.
            retry_timeout: Seconds to keep retrying after a call first fails. 0: never retry.
            max_message_bytes: The largest message to send or receive.
            keepalive: Seconds between pings while a call is open; at least 10.
            channel_options: gRPC channel arguments, which override the SDK's own.
        """
        if api_key is None:
            api_key = os.environ.get("RECALLD_API_KEY", "")
        self._tenant = Tenant(org_id, app_name)
        self._options = CallOptions(bearer(api_key), timeout, retry_timeout)
        endpoint = Endpoint(address, tls, max_message_bytes, keepalive, channel_options or {})
        self._executor: Executor = self._executor_class(endpoint)

    @property
    def address(self) -> str:
        """The server's address."""
        return self._executor.endpoint.address

    @property
    def org_id(self) -> str:
        """The org of every call. Empty: the key's org, or "default" with auth off."""
        return self._tenant.org_id

    @property
    def call_metadata(self) -> Metadata:
        """The API key as gRPC metadata, to pass to the calls of `stubs`."""
        return self._options.metadata

    def with_options(
        self,
        *,
        org_id: str | None = None,
        app_name: str | None = None,
        api_key: str | None = None,
        timeout: float | None = None,
        retry_timeout: float | None = None,
    ) -> Self:
        """A cheap copy with other settings. It shares the connection: closing one closes both."""
        metadata = None if api_key is None else bearer(api_key)
        other = copy.copy(self)
        other._tenant = replace(self._tenant, **_given(org_id=org_id, app_name=app_name))
        other._options = replace(
            self._options, **_given(metadata=metadata, timeout=timeout, retry_timeout=retry_timeout)
        )
        return other

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.address!r}, org_id={self.org_id!r})"


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def described_as(operation: Callable[..., Any], method: Method, container: Any = None) -> Method:
    """Gives a method the operation's name, docstring and signature, for `help` and `inspect`."""
    signature = inspect.signature(operation)
    _, *parameters = signature.parameters.values()
    result = get_args(signature.return_annotation)[-1]
    method.__name__ = method.__qualname__ = operation.__name__
    method.__doc__ = operation.__doc__
    method.__signature__ = signature.replace(  # type: ignore[attr-defined]
        parameters=[inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY), *parameters],
        return_annotation=container[result] if container else result,
    )
    return method
