"""What an HTTP error means: try again, stop for today, or mend the config."""

import json
import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

from coopsim.errors import InputError, RunStopped, one_line
from coopsim.llm.backend import CallFailed, Request
from coopsim.llm.backends.keys import Access

_BAD_KEY = r"api_key_invalid|invalid_api_key|api key (not valid|expired)|incorrect api key"
_DAILY = r"per[ _-]?day|\bdaily\b"
_SPENT = (
    r"insufficient_quota|billing_hard_limit|spending (cap|limit)|credits? (are|balance is) "
    r"(depleted|too low)"
)
_TOO_LONG = (
    r"context[ _](length|size|window)|maximum model length|(prompt|input) is too long"
    r"|input token count"
)
_TURNS = (
    r"must alternate|successive user|consecutive user|developer instruction is not enabled"
    r"|system (role|message|prompt)s? (is |are )?not supported|does not support 'system'"
    r"|only user and assistant roles"
)


@dataclass(frozen=True)
class Fault:
    """A server's error, with the key taken out."""

    status: int
    message: str
    error: Mapping[str, Any]
    retry_after: float | None

    def says(self, pattern: str) -> bool:
        labels = [self.error.get(name) for name in ("code", "type", "param", "details")]
        return re.search(pattern, f"{self.message} {labels}", re.IGNORECASE) is not None

    @property
    def is_refusal(self) -> bool:
        """The request itself is at fault."""
        return self.status in (400, 422)

    @property
    def refuses_turns(self) -> bool:
        # llama-server reports a template's exception as its own failure.
        return (self.is_refusal or self.status == 500) and self.says(_TURNS)

    @property
    def is_too_long(self) -> bool:
        return self.status == 413 or (self.is_refusal and self.says(_TOO_LONG))


def read_fault(status: int, headers: Mapping[str, str], body: str, access: Access) -> Fault:
    try:
        error = json.loads(body)
    except ValueError:
        error = body
    if isinstance(error, list) and error:
        error = error[0]
    if isinstance(error, dict):
        error = error.get("error", error)
    if not isinstance(error, dict):
        error = {"message": error}
    if status == 200:  # a gateway that had already sent its headers when the model failed
        status = error["code"] if isinstance(error.get("code"), int) else 502
    message = access.hide_key_parts(str(error.get("message") or error.get("detail") or body))
    return Fault(status, message, error, _retry_after(headers, error))


def classify(fault: Fault, request: Request, model: str, access: Access) -> Exception:
    """The exception that tells the caller what to do about `fault`."""
    status, address = fault.status, access.address
    said = f"HTTP {status}: {one_line(fault.message) or 'no reason given'}"
    if status == 401 or (status in (400, 403) and fault.says(_BAD_KEY)):
        return InputError(_key_refused(access))  # unquoted: servers echo the key's ends here
    if status == 402 or (status in (400, 403, 429) and fault.says(_SPENT)):
        return RunStopped(f"the quota or credit for {model} at {address} is used up ({said})")
    if status == 429 and _is_daily(fault):
        return RunStopped(f"the daily quota for {model} at {address} is used up ({said})")
    if status in (408, 409, 425, 429, 499) or status >= 500:
        return CallFailed(
            f"{address} answered {said}", retry_after=fault.retry_after, throttled=status == 429
        )
    if fault.is_too_long:
        size = sum(len(message.content) for message in request.messages)
        return InputError(
            f"a prompt of {size:,} characters, with max_tokens {request.max_tokens}, "
            f"is too long for {model} ({said})"
        )
    if status < 400:
        return InputError(f"{address} redirects (HTTP {status}); put the new address in base_url")
    if status == 403:
        return InputError(f"{_key_refused(access)}, for {model} ({said})")
    if status in (404, 405):
        return InputError(f"{address} does not serve {model}; check model and base_url ({said})")
    hint = "; try structured: false" if fault.says(r"response_format|schema|json mode") else ""
    return InputError(f"{address} refuses the call to {model} ({said}){hint}")


def _key_refused(access: Access) -> str:
    if access.variable is None:
        return f"{access.address} wants a key; name its environment variable with api_key_env"
    return f"{access.address} refuses the key in {access.variable}"


def _details(error: Mapping[str, Any], kind: str) -> list[dict[str, Any]]:
    """Google's typed attachments to an error."""
    details = error.get("details")
    found = details if isinstance(details, list) else []
    return [item for item in found if isinstance(item, dict) and kind in str(item.get("@type"))]


def _is_daily(fault: Fault) -> bool:
    named = _details(fault.error, "QuotaFailure")
    return re.search(_DAILY, str(named or fault.message), re.IGNORECASE) is not None


def _retry_after(headers: Mapping[str, str], error: Mapping[str, Any]) -> float | None:
    hints = [
        _number(headers.get("retry-after-ms", "")) / 1000,
        _number(headers.get("retry-after", "")),
        _seconds_until(headers.get("retry-after", "")),
        *(
            _number(str(info.get("retryDelay")).removesuffix("s"))
            for info in _details(error, "RetryInfo")
        ),
    ]
    return next((max(hint, 0.0) for hint in hints if math.isfinite(hint)), None)


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _seconds_until(date: str) -> float:
    try:
        return parsedate_to_datetime(date).timestamp() - time.time()
    except ValueError:
        return math.nan
