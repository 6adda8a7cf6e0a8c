"""JSON over HTTP, with a forge's paging, retries and rate limits."""

import itertools
import time
from collections.abc import Iterator
from http import HTTPStatus
from typing import Any

import requests
import tenacity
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
            answer = response.json()
        except requests.JSONDecodeError:
            raise ApiError(f"{url} answered {response.status_code}, and not in JSON; is --forge-url right?") from None
        except requests.RequestException as error:
            raise ApiError(f"cannot reach {self.url} ({type(error).__name__})") from None
        if response.ok:
            return response
        said = self._token.hidden_in(f"{response.status_code} {answer.get('message', '')} {answer.get('errors') or ''}")
        if response.status_code in _REFUSALS and not _rate_limited(response):
            raise self._token.refused(f"{method} {url}", said)
        raise ApiError(f"{method} {url} failed ({said})")


def _rate_limited(response: requests.Response) -> bool:
    return response.status_code == HTTPStatus.TOO_MANY_REQUESTS or (
        response.status_code == HTTPStatus.FORBIDDEN
        and ("Retry-After" in response.headers or "rate limit" in response.text)
    )


def _worth_repeating(response: requests.Response) -> bool:
    return response.status_code >= HTTPStatus.INTERNAL_SERVER_ERROR or _rate_limited(response)


def pause(response: requests.Response | None, attempt: int) -> float:
    """Seconds to wait before trying again, by the rules that GitHub documents."""
    if response is not None:
        if after := response.headers.get("Retry-After"):
            return Retry().parse_retry_after(after)
        if response.headers.get("x-ratelimit-remaining") == "0":
            return max(1, int(response.headers["x-ratelimit-reset"]) - time.time())
        if _rate_limited(response):
            return 60 * attempt
    return 0.25 * 2.0**attempt


def _wait(state: tenacity.RetryCallState) -> float:
    assert state.outcome
    return pause(None if state.outcome.failed else state.outcome.result(), state.attempt_number)


# Every request of ours can be repeated: a forge refuses a second pull request for the same branch.
_retrying = tenacity.Retrying(
    retry=tenacity.retry_if_exception_type((requests.ConnectionError, requests.Timeout))
    | tenacity.retry_if_result(_worth_repeating),
    wait=_wait,
    stop=tenacity.stop_after_attempt(ATTEMPTS),
    retry_error_callback=lambda state: state.outcome and state.outcome.result(),
)
