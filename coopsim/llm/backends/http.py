"""What the openai and gemini backends share: one guarded try, and learning from refusals."""

import json
import logging
import threading
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import httpx2

from coopsim.configs.llm import LlmConfig
from coopsim.errors import CoopsimError, InputError, one_line
from coopsim.llm.backend import CallFailed, RemoteBackend, Reply, Request, Resend
from coopsim.llm.backends.connections import Connections
from coopsim.llm.backends.faults import Fault, classify, read_fault
from coopsim.llm.backends.keys import Provider, find_access
from coopsim.llm.chat import MERGE_LEVELS, merge_turns

logger = logging.getLogger(__name__)


class Refused(Exception):
    """A server answered with an error that has not been classified yet."""

    def __init__(self, fault: Fault) -> None:
        self.fault = fault


def json_schema(request: Request) -> dict[str, Any] | None:
    if request.exact:
        return None
    if request.choices is None:
        return None if request.schema is None else dict(request.schema)
    return {
        "type": "object",
        "properties": {"choice": {"type": "string", "enum": list(request.choices)}},
        "required": ["choice"],
        "additionalProperties": False,
    }


def token_count(usage: Mapping[str, Any] | None, name: str) -> int | None:
    count = (usage or {}).get(name)
    return int(count) if isinstance(count, int | float) and count >= 0 else None


class HttpBackend(RemoteBackend):
    def __init__(self, config: LlmConfig, provider: Provider) -> None:
        self.config = config
        self.access = find_access(config, provider)
        self.http = Connections(self.access.address, config.timeout)
        self._lock = threading.Lock()
        self._merge_level = 0

    @abstractmethod
    def send(self, request: Request) -> Reply:
        """Make the call. Raise `Refused` for an error, and let transport errors through."""

    def complete(self, request: Request) -> Reply:
        level = self._merge_level if request.chat_format is None else 0
        sent = replace(request, messages=merge_turns(request.messages, level))
        try:
            return self._checked(self.send(sent), merged_turns=sent.messages != request.messages)
        except Refused as refused:
            failure = self._failure(refused.fault, sent)
        except httpx2.TimeoutException:
            failure = CallFailed(
                f"{self.access.address} timed out (timeout is {self.config.timeout:g} s)"
            )
        except httpx2.HTTPError as error:
            failure = CallFailed(f"no answer from {self.access.address}: {self._quote(error)}")
        except CoopsimError as error:
            failure = type(error)(self.access.hide_key_parts(str(error)))
        except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError) as error:
            failure = CallFailed(
                f"{self.access.address} sent a malformed answer "
                f"({type(error).__name__}: {self._quote(error)})"
            )
        # Raised out here, so that it carries no exception that has seen the key.
        raise failure

    def read_answer(self, status: int, headers: Mapping[str, str], body: str) -> dict[str, Any]:
        if 200 <= status < 300:
            answer: dict[str, Any] = json.loads(body)
            if not answer.get("error"):
                return answer
        raise Refused(read_fault(status, headers, body, self.access))

    def warn_once(self, message: str) -> None:
        with self._lock:
            if message not in self.notes:
                self.notes += (message,)
                logger.warning(message)

    def close(self) -> None:
        self.http.close()

    def _quote(self, error: Exception) -> str:
        return one_line(self.access.hide_key_parts(str(error))) or type(error).__name__

    def _checked(self, reply: Reply, merged_turns: bool) -> Reply:
        text, model = (
            # JSON can spell half a character, which no file can store.
            self.access.hide_key(value).encode(errors="replace").decode()
            for value in (reply.text, reply.model)
        )
        asked = self.config.model
        if asked.lower().rpartition("/")[2] not in model.lower():
            self.warn_once(f"{self.access.address} answers with {one_line(model)}, not {asked}")
        return replace(reply, text=text, model=model, merged_turns=merged_turns)

    def _failure(self, fault: Fault, sent: Request) -> Exception:
        if not fault.refuses_turns:
            return classify(fault, sent, self.config.model, self.access)
        for level in MERGE_LEVELS:
            if merge_turns(sent.messages, level) != sent.messages:
                with self._lock:
                    self._merge_level = max(self._merge_level, level)
                self.warn_once(f"{self.config.model} refuses the prompt's turns; merging them")
                return Resend("the turns are now merged")
        return InputError(
            f"{self.config.model} refuses even merged turns ({one_line(fault.message)})"
        )
