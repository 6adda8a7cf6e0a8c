"""JSON over HTTP, with a forge's paging, retries and rate limits."""

import itertools
import time
from collections.abc import Iterator
from http import HTTPStatus
from typing import Any

import requests
import tenacity
from requests.exceptions import ChunkedEncodingError
from urllib3.util import Retry

from main2main.bot.token import Token
from main2main.errors import BadInput

ATTEMPTS = 5
_REFUSALS = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)  # what it may not see is "not found"


class ApiError(BadInput):
    """The forge did not do what was asked, for a reason other than the token."""


class Api:
    def __init__(self, url: str, token: Token, headers: dict[str, str]) -> None:
        self.url = url
        self._token = token
        self._session = requests.Session()
        self._session.headers.update(headers)
        self._session.auth = self._authorise  # a plain header would give way to ~/.netrc

    def call(self, method: str, path: str, **fields: object) -> Any:
        return self._request(method, path, json=fields or None).json()

    def pages(self, path: str, **query: object) -> Iterator[Any]:
        # Pages are counted: following `Link` would take the token to whichever host it names.
        for page in itertools.count(1):
            response = self._request("GET", path, params={**query, "page": page})
            yield from response.json()
            if "next" not in response.links:
                return

    def _authorise(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self._token.secret}"
        return request

    def _request(self, method: str, path: str, **options: Any) -> requests.Response:
        url = self.url + path if path.startswith("/") else path
        try:
            response: requests.Response = _retrying(self._session.request, method, url, timeout=60, **options)
        except requests.RequestException as error:
            raise ApiError(f"cannot reach {self.url} ({type(error).__name__})") from None
        if _json(response) is None and not _worth_repeating(response):
            raise ApiError(
                f"{url} answered {response.status_code}, and not in JSON; are --forge and --forge-url right?"
            )
        if response.ok and not _rate_limited(response):
            return response
        said = self._token.quoted(f"{response.status_code} {_complaint(response) or response.reason}")
        if response.status_code in _REFUSALS and not _rate_limited(response):
            raise self._token.refused(f"{method} {url}", said)
        raise ApiError(f"{method} {url} failed ({said})")


def _json(response: requests.Response) -> Any:
    try:
        return response.json()
    except requests.JSONDecodeError:
        return None


def _complaint(response: requests.Response) -> str:
    answer = _json(response)
    parts = (answer.get("message"), answer.get("errors")) if isinstance(answer, dict) else ()
    return " ".join(str(part) for part in parts if part)


def _rate_limited(response: requests.Response) -> bool:
    """GitHub says so with 429, with 403, and from GraphQL even with 200."""
    return (
        response.status_code == HTTPStatus.TOO_MANY_REQUESTS
        or (response.status_code == HTTPStatus.FORBIDDEN and "Retry-After" in response.headers)
        or "rate limit" in _complaint(response)
    )


def _worth_repeating(response: requests.Response) -> bool:
    return response.status_code >= HTTPStatus.INTERNAL_SERVER_ERROR or _rate_limited(response)


def pause(attempt: int, response: requests.Response | None = None) -> float:
    """Seconds to wait before trying again, by the rules that GitHub documents."""
    if response is not None:
        if after := response.headers.get("Retry-After"):
            return Retry().parse_retry_after(after)
        if response.headers.get("x-ratelimit-remaining") == "0" and (end := response.headers.get("x-ratelimit-reset")):
            return max(1, int(end) - time.time())
        if _rate_limited(response):
            return 60 * attempt
    return 0.25 * 2.0**attempt


def _wait(state: tenacity.RetryCallState) -> float:
    assert state.outcome
    return pause(state.attempt_number, None if state.outcome.failed else state.outcome.result())


# Every request of ours can be repeated: a forge refuses a second pull request for the same branch.
_retrying = tenacity.Retrying(
    retry=tenacity.retry_if_exception_type((requests.ConnectionError, requests.Timeout, ChunkedEncodingError))
    | tenacity.retry_if_result(_worth_repeating),
    wait=_wait,
    stop=tenacity.stop_after_attempt(ATTEMPTS),
    retry_error_callback=lambda state: state.outcome and state.outcome.result(),
)
