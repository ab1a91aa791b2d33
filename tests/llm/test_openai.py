"""What the openai backend sends, and how it reads answers."""

import math
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from coopsim.errors import InputError
from coopsim.llm.backend import Reply
from tests.backends import LETTERS, RAW_FORMAT, SCHEMA, ask, opened, request
from tests.servers import OpenAIServer, Response, completion, said


@pytest.fixture
def server():
    with OpenAIServer() as running:
        yield running


def answer(server, response, **fields):
    server.reply = lambda body: response
    return ask(server.llm(), **fields)


def test_every_sampler_but_the_temperature_is_switched_off(server):
    ask(server.llm())
    assert [call.path for call in server.calls] == ["/v1/chat/completions"]
    assert server.requests[0] == {
        "model": "loopback",
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "Hello."},
            {"role": "user", "content": "A or B?"},
        ],
        "temperature": 0.8,
        "max_tokens": 50,
        "seed": 7,
        "top_p": 1,
        "top_k": -1,
        "min_p": 0,
        "presence_penalty": 0,
        "frequency_penalty": 0,
        "repetition_penalty": 1,
        "repeat_penalty": 1,
    }


def test_openai_itself_would_get_only_the_fields_it_knows(monkeypatch):
    from openai.types.chat.completion_create_params import CompletionCreateParamsBase

    monkeypatch.setenv("OPENAI_API_KEY", "never-sent")
    with opened({"backend": "openai", "model": "gpt"}) as backend:
        body = backend.body(request(choices=LETTERS))
    assert body.keys() <= CompletionCreateParamsBase.__annotations__.keys()
    assert body["max_completion_tokens"] == 50
    assert "max_tokens" not in body


def test_a_schema_keeps_its_order_and_choices_become_one(server):
    ask(server.llm(), schema=SCHEMA)
    ask(server.llm(), choices=LETTERS)
    whole, letter = (body["response_format"]["json_schema"] for body in server.requests)
    assert (whole["schema"], whole["strict"]) == (SCHEMA, True)
    assert list(whole["schema"]["properties"]) == ["sure", "move"]
    assert letter["schema"]["properties"] == {"choice": {"type": "string", "enum": ["A", "B"]}}


def test_options_are_added_and_null_takes_a_field_out(server):
    ask(server.llm(options={"reasoning_effort": "low", "top_k": 5, "seed": None, "min_p": None}))
    [body] = server.requests
    assert (body["reasoning_effort"], body["top_k"]) == ("low", 5)
    assert not body.keys() & {"seed", "min_p"}


@pytest.mark.parametrize(
    "options", [{"temperature": 0}, {"seed": 1}, {"max_tokens": None}, {"n": 2}, {"extra_body": {}}]
)
def test_an_option_may_not_undo_what_the_run_records(server, options):
    with pytest.raises(InputError, match=next(iter(options))):
        ask(server.llm(options=options))
    assert server.calls == []


def test_a_chat_format_goes_raw_with_no_special_tokens_added(server):
    ask(server.llm(), chat_format=RAW_FORMAT, schema=SCHEMA)
    [call] = server.calls
    assert call.path == "/v1/completions"
    assert call.body["prompt"] == "<s>[Be brief.][Hello.][A or B?]"
    assert call.body["add_special_tokens"] is False
    assert call.body["response_format"]["json_schema"]["schema"] == SCHEMA


def test_the_model_that_answered_is_recorded_and_a_stranger_is_named(server, caplog):
    assert answer(server, completion("A", model="loopback-2026")).model == "loopback-2026"
    assert caplog.text == ""
    assert answer(server, completion("A", model="other.gguf")).model == "other.gguf"
    assert "answers with other.gguf, not loopback" in caplog.text


REASONING = {"completion_tokens_details": {"reasoning_tokens": 1000}}


@pytest.mark.parametrize(
    "usage",
    [
        {"completion_tokens": 1020, "total_tokens": 1120, **REASONING},
        {"completion_tokens": 20, "total_tokens": 1120, **REASONING},
        {"completion_tokens": 20, **REASONING},
        {"completion_tokens": 20, "total_tokens": 1120},
    ],
    ids=["inside", "beside", "beside with no total", "only in the total"],
)
def test_thinking_is_counted_once_and_apart(server, usage):
    usage = {"prompt_tokens": 100, "prompt_tokens_details": {"cached_tokens": 64}, **usage}
    reply = answer(server, completion("A", usage=usage))
    assert reply == Reply("A", "loopback", "stop", 100, 20, thinking_tokens=1000, cached_tokens=64)


@pytest.mark.parametrize("usage", [None, {"prompt_tokens": None, "prompt_tokens_details": None}])
def test_missing_counts_are_unknown_not_zero(server, usage):
    assert answer(server, completion("A", usage=usage)) == Reply("A", "loopback")


@pytest.mark.parametrize(
    ("response", "text", "finish"),
    [
        (said("stop", content=""), "", "stop"),
        (said("length", content=None, reasoning_content="A, or else"), "", "length"),
        (said("length", content='{"choice": "'), '{"choice": "', "length"),
        (said("content_filter", content="I pick A and"), "", "blocked"),
        (said("stop", content=None, refusal="A request I must decline."), "", "blocked"),
        (said("stop", content=[{"type": "thinking"}, {"type": "text", "text": "B"}]), "B", "stop"),
        (said("length", content="B \ud83d"), "B ?", "length"),
        (Response(400, {"error": {"code": "content_filter", "message": "No."}}), "", "blocked"),
    ],
)
def test_an_odd_answer_is_still_a_reply(server, response, text, finish):
    reply = answer(server, response)
    assert (reply.text, reply.finish) == (text, finish)


SHARES = {"A": 0.5, "An": 0.2, " B": 0.1, "a": 0.1, " A": 0.05}
LOGS = {token: math.log(share) for token, share in SHARES.items()}


@pytest.mark.parametrize(
    ("chat_format", "logprobs"),
    [
        (None, {"content": [{"top_logprobs": [{"token": t, "logprob": LOGS[t]} for t in LOGS]}]}),
        (RAW_FORMAT, {"top_logprobs": [LOGS]}),
    ],
)
def test_exact_reads_the_letters_unconstrained_at_temperature_one(server, chat_format, logprobs):
    response = completion("A", logprobs=logprobs)
    reply = answer(server, response, choices=LETTERS, exact=True, chat_format=chat_format)
    assert dict(reply.logprobs) == {token: LOGS[token] for token in ("A", " B", " A")}
    [body] = server.requests
    assert (body["temperature"], body["max_tokens"]) == (1, 1)
    assert body.get("top_logprobs", body["logprobs"]) == 20
    assert "response_format" not in body


def test_exact_is_refused_where_the_server_gives_no_logprobs(server):
    with pytest.raises(InputError, match=r"exact needs log-probabilities.*loopback"):
        answer(server, completion("A"), choices=LETTERS, exact=True)


def test_more_calls_than_the_sdks_pool_keeps_run_at_once_on_lasting_connections(server):
    calls = 120
    together = threading.Barrier(calls, timeout=60)
    server.reply = lambda body: str(together.wait())
    with opened(server.llm(concurrency=calls)) as backend, ThreadPoolExecutor(calls) as pool:
        list(pool.map(backend.complete, [request()] * calls))
        server.reply = lambda body: "A"
        backend.complete(request())
    assert server.peak_concurrency == calls
    assert len({call.port for call in server.calls}) == calls


def test_a_proxy_is_not_used_for_this_machine(server, monkeypatch):
    with OpenAIServer() as proxy:
        monkeypatch.setenv("http_proxy", proxy.base_url.removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", "")
        ask(server.llm())
    assert (len(server.calls), len(proxy.calls)) == (1, 0)
