"""How the openai backend classifies failures, and adapts to refusals."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import pytest

from coopsim.errors import InputError, RunStopped
from coopsim.llm.backend import CallFailed, Message
from tests.backends import LETTERS, RAW_FORMAT, ask, opened, request, until_answered
from tests.servers import OpenAIServer, Response, completion, error


def failure(fault, kind, llm=None, **fields):
    """What one try raises. It must be one line, and one request."""
    with OpenAIServer(faults=lambda body: fault) as server, pytest.raises(kind) as caught:
        ask(server.llm(**llm or {}), **fields)
    assert len(server.calls) == 1
    assert "\n" not in str(caught.value)
    return caught.value


@pytest.mark.parametrize(
    "fault",
    [
        *(408, 500, 502, 503, 529, "cut"),
        Response(502, b"<html>\nBad gateway\n</html>"),
        Response(500, b"\xff\xfe"),
        *(Response(200, body) for body in (b"", b"<html>", b'{"choices": [', [], {}, None)),
        *(Response(200, {"choices": choices}) for choices in (None, [], [None], [{}])),
        Response(200, {"choices": [{"message": {"content": 7}}]}),
        Response(200, {"error": {"message": "The provider failed", "code": 502}}),
        Response(200, {"error": "overloaded"}),
        Response(200, b"not gzip", {"Content-Encoding": "gzip"}),
        Response(200, b'{"choi', {"Content-Length": 99, "Connection": "close"}),
        completion("I choose A, but", finish="abort"),
    ],
)
def test_a_passing_fault_is_worth_another_try(fault):
    failed = failure(fault, CallFailed)
    assert (failed.throttled, failed.retry_after) == (False, None)


def test_a_hang_ends_at_the_timeout():
    assert "0.5 s" in str(failure("hang", CallFailed, {"timeout": 0.5}))


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({}, None),
        ({"Retry-After": "7"}, 7),
        ({"Retry-After": "2", "retry-after-ms": "1500"}, 1.5),
        ({"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        *(({"Retry-After": nonsense}, None) for nonsense in ("soon", "nan", "inf")),
    ],
)
def test_a_429_is_throttling_with_the_servers_hint(headers, seconds):
    failed = failure(error(429, "Limit on requests per min (RPM)", headers), CallFailed)
    assert (failed.throttled, failed.retry_after) == (True, seconds)


def test_a_hint_may_be_a_date():
    headers = {"Retry-After": formatdate(time.time() + 3600, usegmt=True)}
    assert 3000 < failure(error(503, "Loading", headers), CallFailed).retry_after <= 3600


@pytest.mark.parametrize(
    "fault",
    [
        error(429, "You exceeded your current quota", code="insufficient_quota"),
        error(429, "Rate limit reached on requests per day (RPD)", {"Retry-After": "7200"}),
        error(429, "Rate limit reached on tokens per day. Please try again in 1h2m3s."),
        error(429, "Rate limit exceeded: free-models-per-day"),
        error(402, "Insufficient Balance"),
    ],
)
def test_a_spent_quota_stops_the_run(fault):
    assert "quota" in str(failure(fault, RunStopped))


TOO_LONG = "This model's maximum context length is 4096 tokens. Your prompt contains 5000 tokens."


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (error(401, "Unauthorized"), ["api_key_env"]),
        (error(404, "Not found"), ["loopback", "base_url"]),
        (error(403, "No access"), ["loopback", "No access"]),
        (error(400, TOO_LONG, param="max_tokens"), ["too long", "4096", "5000"]),
        (Response(413, b""), ["too long", "22 characters"]),
        (error(400, "Unrecognized request argument: efort"), ["efort"]),
        (Response(422, {"detail": [{"loc": ["body", "efort"]}]}), ["efort"]),
        (error(400, "response_format is unavailable"), ["structured: false"]),
        (error(400, "'temperature' does not support 0.8"), ["{temperature: null}"]),
        (error(400, "Unknown name", param="seed"), ["{seed: null}"]),
        (error(400, "Unknown name top_k"), ["top_k"]),  # the user's own, so not ours to drop
    ],
)
def test_a_wrong_config_is_named(fault, words):
    message = str(failure(fault, InputError, {"options": {"efort": 1, "top_k": 5}}))
    assert all(word in message for word in words), message


def test_a_refusal_of_logprobs_names_exact():
    fault = error(400, "logprobs is not supported with this model")
    assert "exact needs" in str(failure(fault, InputError, choices=LETTERS, exact=True))


@pytest.mark.parametrize(
    ("allowed", "turns"),
    [
        (["system", "user"], ["Be brief.", "Hello.\n\nA or B?"]),
        (["user"], ["Be brief.\n\nHello.\n\nA or B?"]),
    ],
    ids=["Mistral", "Gemma"],
)
def test_refused_turns_are_merged_for_good(allowed, turns, caplog):
    def template(body):
        if [message["role"] for message in body["messages"]] != allowed:
            return error(400, "Conversation roles must alternate user/assistant/user/assistant/...")
        return None

    with OpenAIServer(faults=template) as server, opened(server.llm()) as backend:
        assert until_answered(backend, request())[0].merged_turns
        assert backend.complete(request(seed=8)).merged_turns
    assert [message["content"] for message in server.requests[-1]["messages"]] == turns
    assert caplog.text.count("merging") == 1


def test_a_template_that_refuses_everything_is_an_error():
    fault = error(500, "Jinja: roles must alternate")
    assert "even merged" in str(failure(fault, InputError, messages="One turn."))


def strict_service(body):
    if "max_tokens" in body:
        return error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'.")
    for name in ("top_k", "min_p", "repetition_penalty", "repeat_penalty"):
        if name in body:
            return error(400, f"Unknown parameter: '{name}'.", param=name)
    return None


def test_a_strict_service_is_learnt_once_and_not_in_silence(caplog):
    with OpenAIServer(faults=strict_service) as server, opened(server.llm()) as backend:
        assert until_answered(backend, request())[1] == 5
        assert until_answered(backend, request())[1] == 0
    body = server.requests[-1]
    assert (body["max_completion_tokens"], body["temperature"], body["top_p"]) == (50, 0.8, 1)
    assert len(caplog.records) == 4
    assert "refuses min_p" in caplog.text


def test_calls_refused_together_merge_no_further_than_needed():
    together = threading.Barrier(8, timeout=60)

    def reply(body):
        if len(body["messages"]) < 3:
            return "A"
        together.wait()
        return error(400, "roles must alternate")

    with (
        OpenAIServer(reply) as server,
        opened(server.llm()) as backend,
        ThreadPoolExecutor(8) as pool,
    ):
        list(pool.map(lambda seed: until_answered(backend, request(seed=seed)), range(8)))
    assert [len(body["messages"]) for body in server.answered] == [2] * 8


def cutting_server(prompt_tokens, fingerprint="fp_ollama", context=4096):
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": 5}
    response = completion("A", usage=usage, system_fingerprint=fingerprint)
    loaded = [{"name": "other:latest", "context_length": 64}]
    loaded += [{"name": "loopback:latest", "context_length": context}]
    return OpenAIServer(lambda body: response, pages={"/api/ps": {"models": loaded}})


def long_turns(*words):
    return tuple(Message("user", "word " * count) for count in words)


@pytest.mark.parametrize(
    ("server", "words", "sizes"),
    [
        (cutting_server(3910), (300, 3900), r"about 4,2\d\d tokens.*context of 4,096"),
        (cutting_server(2050), (9000,), r"about 9,0\d\d tokens.*context of 4,096"),
        (cutting_server(4093), (3000,), r"about 4,093 tokens.* 5 .*context of 4,096"),
        (cutting_server(21, context=None), (9000, 5), "only 21 tokens.*9,005 words"),
        (cutting_server(2050, fingerprint=None), (9000,), "only 2,050 tokens.*9,000 words"),
    ],
    ids=["a short turn dropped", "halved", "shifted", "context unknown", "behind a gateway"],
)
def test_a_silent_cut_stops_with_both_sizes(server, words, sizes):
    with server, pytest.raises(InputError, match=sizes):
        ask(server.llm(), long_turns(*words))


def test_ollama_is_asked_its_context_once_and_a_prompt_that_fits_passes():
    with cutting_server(3520) as server, opened(server.llm()) as backend:
        texts = [backend.complete(request(long_turns(500, 3000))).text for _ in range(2)]
    assert (texts, [get.path for get in server.gets].count("/api/ps")) == (["A", "A"], 1)


def test_ollama_takes_no_raw_prompt():
    with cutting_server(20) as server, pytest.raises(InputError, match="remove chat_format"):
        ask(server.llm(), chat_format=RAW_FORMAT)
