"""What hosted services really send, beyond the protocol, and what each means."""

import json
import socket

import pytest

from coopsim.errors import InputError, RunStopped
from coopsim.llm.backend import CallFailed
from tests.backends import LETTERS, ask, opened, request, until_answered
from tests.servers import OpenAIServer, Response, completion, error, said

SAMPLERS = {"top_p", "top_k", "min_p", "presence_penalty", "frequency_penalty"}
SAMPLERS |= {"repetition_penalty", "repeat_penalty"}


def answer(response, *args, llm=None, **fields):
    """One try, which must be one request."""
    fault = response if callable(response) else lambda body: response
    with OpenAIServer(faults=fault) as server:
        try:
            return ask(server.llm(**llm or {}), *args, **fields)
        finally:
            assert len(server.calls) == 1


def failure(response, kind, *args, **fields):
    with pytest.raises(kind) as caught:
        answer(response, *args, **fields)
    str(caught.value).encode()  # it can be stored and printed
    return caught.value


@pytest.mark.parametrize(
    "response",
    [
        completion("A", finish="insufficient_system_resource"),
        completion("A", finish="network_error"),
        completion("A", finish="a_new_reason"),
        completion("", finish=None),
        said(content="A", error={"code": 502, "message": "Provider disconnected"}),
        said(None, content="", error="overloaded"),
        completion("A", usage={"prompt_tokens": 2**64 - 1, "completion_tokens": 1}),
        completion("A", usage={"prompt_tokens": 1, "completion_tokens": 1e999}),
        completion("A", finish="\ud83d"),
        Response(200, b"[" * 100_000),
        Response(200, b'{"error":' * 100_000),
        *(error(200, "Failed \ud83d", code=code) for code in (0, 200, 302, True, 2**64, "x")),
        "cut",
    ],
)
def test_a_failure_that_looks_like_success_is_tried_again_and_may_be_billed(response):
    failed = failure(response, CallFailed)
    assert failed.billed
    assert "redirects" not in str(failed)


@pytest.mark.parametrize(
    ("response", "billed"),
    [
        (error(500, "half an emoji: \ud83d"), False),
        (Response(500, b"[" * 100_000), False),
        (error(200, "Slow down", code=429), False),
        (error(504, "Gateway timeout"), True),
    ],
)
def test_an_odd_error_is_tried_again(response, billed):
    assert failure(response, CallFailed).billed is billed


def test_a_call_that_never_connects_is_not_billed():
    with socket.socket() as deaf, pytest.raises(CallFailed) as caught:
        deaf.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{deaf.getsockname()[1]}/v1"
        ask({"backend": "openai", "model": "m", "base_url": address})
    assert not caught.value.billed


@pytest.mark.parametrize("fault", ["hang", "drip", "drip headers"])
def test_the_timeout_is_a_deadline_for_the_whole_call(fault):
    failed = failure(fault, CallFailed, llm={"timeout": 0.4})
    assert "timed out" in str(failed)
    assert failed.billed


def test_each_call_on_a_lasting_connection_has_its_own_deadline():
    with OpenAIServer(delay=0.4) as server, opened(server.llm(timeout=1.5)) as backend:
        for _ in range(4):
            backend.complete(request())
        server.faults = lambda body: "drip"
        with pytest.raises(CallFailed, match="timed out"):
            backend.complete(request())
    assert len({call.port for call in server.calls}) == 1


@pytest.mark.parametrize(
    ("reason", "finish"),
    [
        *((reason, "stop") for reason in ("eos", "end_turn", "STOP", "stop_sequence", None)),
        ("max_tokens", "length"),
        ("content_filter: PROHIBITED_CONTENT", "blocked"),
    ],
)
def test_each_dialects_way_to_finish(reason, finish):
    assert answer(completion("A", finish=reason)).finish == finish


LIMIT = "Could not finish the message because max_tokens or model output limit was reached."
INVALID = {"message": "Failed to generate JSON.", "code": "json_validate_failed"}
FLAGGED = {"reasons": ["harassment"], "flagged_input": "A or B?", "provider_name": "OpenAI"}
FILTERED = json.dumps({"error": {"code": "content_filter", "message": "No."}})


@pytest.mark.parametrize(
    ("response", "finish"),
    [
        (error(400, LIMIT), "length"),
        (error(400, **INVALID, failed_generation="max completion tokens reached before"), "length"),
        (error(400, **INVALID, failed_generation="I choose A"), "blocked"),
        (error(400, "Parsing failed.", code="output_parse_failed"), "blocked"),
        (error(400, "The model called a tool", code="tool_use_failed"), "blocked"),
        (error(400, "Content Exists Risk"), "blocked"),
        (Response(403, {"error": "Content violates usage guidelines."}), "blocked"),
        (error(403, "This model requires moderation.", metadata=FLAGGED), "blocked"),
        (error(400, "Provider returned error", metadata={"raw": FILTERED}), "blocked"),
    ],
)
def test_an_error_about_one_prompt_is_one_empty_reply(response, finish):
    reply = answer(response)
    assert (reply.text, reply.finish) == ("", finish)


def test_a_flagged_account_or_a_first_token_spent_on_thinking_is_no_reply():
    failure(error(403, "Your API key has been flagged"), InputError)
    assert "exact" in str(failure(error(400, LIMIT), InputError, choices=LETTERS, exact=True))


@pytest.mark.parametrize(
    ("response", "seconds"),
    [
        (error(429, "Limit reached on requests per day (RPD)", {"Retry-After": "8"}), 8),
        (error(429, "On requests per day (RPD). Please try again in 8.64s."), 8.64),
        (error(429, "On tokens per day (TPD). Please try again in 9m38.5s. Need more?"), 578.5),
        (error(429, "Please try again in 20ms."), 0.02),
        (error(402, "Too much credit is held by calls in flight", {"Retry-After": "3"}), 3),
        (error(498, "Flex tier capacity exceeded"), None),
    ],
)
def test_a_limit_that_soon_lifts_is_waited_for(response, seconds):
    failed = failure(response, CallFailed)
    assert (failed.throttled, failed.billed) == (True, False)
    assert failed.retry_after == pytest.approx(seconds)


def routed(status, raw):
    return error(status, "Provider returned error", code=status, metadata={"raw": raw})


def test_the_providers_own_reason_is_shown_and_acted_on():
    raw = json.dumps({"error": {"message": "The maximum context length is 4096 tokens."}})
    assert "too long for loopback" in str(failure(routed(400, raw), InputError))
    assert "No such voice" in str(failure(routed(400, "No such voice"), InputError))
    failure(routed(429, {"error": {"code": "insufficient_quota"}}), RunStopped)

    def no_top_k(body):
        return routed(400, '{"detail": "top_k must be positive"}') if "top_k" in body else None

    with OpenAIServer(faults=no_top_k) as server, opened(server.llm()) as backend:
        until_answered(backend, request())
    assert SAMPLERS - server.answered[0].keys() == {"top_k"}


ECHOES = {
    "JSON": lambda why, body: error(400, f"Bad request {json.dumps(body)}: {why}"),
    "Python": lambda why, body: error(400, f"{why}; got {body}"),
    "escaped": lambda why, body: error(400, f"{why} {json.dumps(json.dumps(body))}"),
    "pydantic": lambda why, body: Response(422, {"detail": [{"msg": why, "input": body}]}),
    "details": lambda why, body: error(400, why, details={"request": body}),
    "arguments": lambda why, body: error(
        400, f"{why}: call({', '.join(f'{k}={v!r}' for k, v in body.items())})"
    ),
}


@pytest.mark.parametrize("echo", ECHOES.values(), ids=ECHOES)
def test_an_echo_of_our_request_blames_none_of_it(echo):
    prompt = 'Players "must alternate"; the seed\nwas flagged at a temperature. ' * 20
    message = str(failure(lambda body: echo("No such voice", body), InputError, prompt))
    assert "refuses the call" in message
    assert "No such voice" in message

    def no_min_p(body):
        return echo("min_p is not supported", body) if "min_p" in body else None

    with OpenAIServer(faults=no_min_p) as server, opened(server.llm()) as backend:
        until_answered(backend, request(prompt))
    assert SAMPLERS - server.answered[0].keys() == {"min_p"}


def forbidding(*names):
    def refuse(body):
        extra = [
            {"type": "extra_forbidden", "loc": ["body", name], "input": body[name]}
            for name in names
            if name in body
        ]
        return Response(422, {"object": "error", "message": {"detail": extra}}) if extra else None

    return refuse


def test_mistral_gets_its_seed_as_random_seed():
    mistral = forbidding("seed", "top_k", "min_p", "repetition_penalty", "repeat_penalty")
    with OpenAIServer(faults=mistral) as server, opened(server.llm()) as backend:
        until_answered(backend, request(seed=7))
        backend.complete(request(seed=8))
    assert [body["random_seed"] for body in server.answered] == [7, 8]


def test_a_service_that_takes_no_seed_by_any_name_gets_advice_that_works():
    with OpenAIServer(faults=forbidding("seed", "random_seed")) as server:
        with opened(server.llm()) as backend, pytest.raises(InputError, match="seed: null"):
            until_answered(backend, request())
        assert ask(server.llm(options={"seed": None})).text


@pytest.mark.parametrize(
    ("usage", "counts"), [((0, 0), (None, None)), ((0, 5), (None, 5)), ((9, 0), (9, None))]
)
def test_a_count_of_zero_is_no_count(usage, counts):
    reply = answer(
        completion("A", usage={"prompt_tokens": usage[0], "completion_tokens": usage[1]})
    )
    assert (reply.input_tokens, reply.output_tokens) == counts


@pytest.mark.parametrize(
    ("asked", "answered", "same"),
    [
        ("gpt-4o", "gpt-4o-2024-08-06", True),
        ("gpt-4", "gpt-4-0613", True),
        ("openai/gpt-4o", "GPT-4o", True),
        ("gemini-2.5-flash", "models/gemini-2.5-flash-001", True),
        ("mistral-small-latest", "mistral-small-2506", True),
        ("llama3", "llama3:latest", True),
        ("smol", "/models/smol.gguf", True),
        ("gpt-4o", "gpt-4o-mini", False),
        ("gpt-4o", "gpt-4o-mini-2024-07-18", False),
        ("gpt-4", "gpt-4.1", False),
        ("gpt-4o-2024-05-13", "gpt-4o-2024-08-06", False),
        ("gemini-2.5-flash", "gemini-2.5-flash-lite", False),
        ("claude-opus-4", "claude-opus-4-1-20250805", False),
        ("qwen3", "distil-qwen3", False),
    ],
)
def test_only_a_date_or_a_version_leaves_it_the_same_model(asked, answered, same, caplog):
    answer(completion("A", model=answered), llm={"model": asked})
    assert (f"answers with {answered}, not {asked}" not in caplog.text) is same


@pytest.mark.parametrize("page", [error(500, "No"), error(403, "No"), Response(200, b"<html>"), []])
def test_a_service_needs_no_list_of_models(page):
    with OpenAIServer(pages={"/v1/models": page}) as server:
        assert ask(server.llm()).text
