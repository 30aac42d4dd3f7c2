"""Posting JSON to a model provider, with timeouts and bounded retries."""

import asyncio
import email.utils
import math
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import httpx
import tenacity

from recalld_server.errors import StartupError

_CONNECT_SECONDS = 3.0
_BACKOFF = tenacity.wait_exponential(multiplier=0.075) + tenacity.wait_random(0, 0.05)
_RETRYABLE_STATUSES = {408, 409, 429}
_REJECTING_STATUSES = {400, 413, 422}
_DOWN_STATUSES = {401, 402, 403, 404, 429, 502, 503, 529}
_ADVICE = {401: "check the API key", 403: "check the API key", 404: "check the URL and the model"}


class ProviderError(Exception):
    """The message completes "the provider ...". It holds no URL, key, input or response body."""

    def __init__(
        self,
        message: str,
        *,
        retryable: bool = False,
        rejected: bool = False,
        retry_after: float = 0,
        is_down: bool = False,
    ) -> None:
        super().__init__(message)
        self.retryable = retryable
        self.rejected = rejected
        self.retry_after = retry_after
        # Any other request would have failed too.
        self.is_down = is_down


@dataclass(frozen=True)
class RetryPolicy:
    """How long one attempt may take, how many there are, and when the last may start."""

    timeout: float
    attempts: int
    retry_seconds: float


class ProviderEndpoint:
    def __init__(self, base_url: str, path: str, api_key: str, *, flag: str) -> None:
        """`flag` is the start of the settings' names in messages, such as `--embedder`."""
        bad_url = StartupError(f"{flag}-url must be a URL that starts with http:// or https://")
        try:
            base = httpx.URL(base_url)
        except (httpx.InvalidURL, ValueError):
            raise bad_url from None
        if base.scheme not in ("http", "https") or not base.host or (base.port or 0) > 65535:
            raise bad_url
        api_key = api_key.strip()
        if not (api_key.isascii() and api_key.isprintable()):
            raise StartupError(f"{flag}-api-key holds a character that HTTP can't carry")
        self._url = base.copy_with(path=base.path.rstrip("/").removesuffix(path) + path)
        self._client = httpx.AsyncClient(
            headers={"Authorization": f"Bearer {api_key}"} if api_key else {},
            timeout=httpx.Timeout(None, connect=_CONNECT_SECONDS),
        )

    async def post(self, body: Mapping[str, object], policy: RetryPolicy) -> dict[str, Any]:
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception(
                lambda error: isinstance(error, ProviderError) and error.retryable
            ),
            wait=_retry_delay,
            stop=tenacity.stop_after_attempt(policy.attempts)
            | tenacity.stop_before_delay(policy.retry_seconds),
            reraise=True,
        )
        return await retrying(self._post_once, body, policy.timeout)

    async def close(self) -> None:
        await self._client.aclose()

    async def _post_once(self, body: Mapping[str, object], timeout: float) -> dict[str, Any]:
        try:
            # httpx times each read, so an answer that trickles in would never time out.
            async with asyncio.timeout(timeout):
                response = await self._client.post(self._url, json=body)
        except TimeoutError:
            raise ProviderError(f"gave no answer in {timeout:.3g} s", retryable=True) from None
        except (httpx.HTTPError, OSError) as error:
            raise ProviderError(
                f"is unreachable ({type(error).__name__})",
                retryable=True,
                is_down=isinstance(error, httpx.ConnectError | httpx.ConnectTimeout),
            ) from None
        if not response.is_success:
            raise _status_error(response)
        try:
            reply = response.json()
        except (ValueError, RecursionError):
            reply = None
        if not isinstance(reply, dict):
            raise ProviderError("did not answer with a JSON object")
        if reply.get("error"):
            raise ProviderError("answered with an error", retryable=True)
        return reply


def _retry_delay(state: tenacity.RetryCallState) -> float:
    error = state.outcome and state.outcome.exception()
    return max(_BACKOFF(state), error.retry_after if isinstance(error, ProviderError) else 0)


def _status_error(response: httpx.Response) -> ProviderError:
    status = response.status_code
    return ProviderError(
        f"answered HTTP {status}" + (f": {_ADVICE[status]}" if status in _ADVICE else ""),
        retryable=status in _RETRYABLE_STATUSES or status >= 500,
        rejected=status in _REJECTING_STATUSES,
        is_down=status in _DOWN_STATUSES,
        retry_after=_seconds_to_wait(response.headers.get("Retry-After", "0")),
    )


def _seconds_to_wait(retry_after: str) -> float:
    """Retry-After is a number of seconds or a date."""
    try:
        seconds = float(retry_after)
    except ValueError:
        try:
            seconds = email.utils.parsedate_to_datetime(retry_after).timestamp() - time.time()
        except (ValueError, OverflowError):
            return 0
    return max(seconds, 0) if math.isfinite(seconds) else 0
