"""What every backend promises the layer above it."""

import json
import math
from contextlib import ExitStack

import pytest

from coopsim.errors import InputError
from tests import vllm_stand_in
from tests.backends import LETTERS, SCHEMA, TURNS, opened, request
from tests.gemini_server import GeminiServer
from tests.llama_server import llama_server
from tests.needs import SMALL_MODEL, need_module
from tests.servers import OpenAIServer

REAL_MODELS = [pytest.param(name, marks=pytest.mark.torch) for name in ("llama", "transformers")]


def block_for(name, stack):
    if name == "openai":
        return stack.enter_context(OpenAIServer()).llm()
    if name == "gemini":
        need_module("google.genai")
        return stack.enter_context(GeminiServer()).llm()
    if name == "llama":
        return stack.enter_context(llama_server())
    if name == "vllm":
        vllm_stand_in.install(stack.enter_context(pytest.MonkeyPatch.context()))
    if name == "transformers":
        need_module("transformers")
    return {"backend": name, "model": SMALL_MODEL}


@pytest.fixture(scope="module", params=["scripted", "openai", "gemini", "vllm", *REAL_MODELS])
def name(request):
    return request.param


@pytest.fixture(scope="module")
def backend(name):
    with ExitStack() as stack:
        yield stack.enter_context(opened(block_for(name, stack)))


def answers(backend, *requests):
    pairs = list(backend.generate(requests))
    assert sorted(position for position, _ in pairs) == list(range(len(requests)))
    return [reply for _, reply in sorted(pairs, key=lambda pair: pair[0])]


def chosen(reply):
    return json.loads(reply.text)["choice"] if "{" in reply.text else reply.text


def test_no_requests_bring_no_replies(backend):
    assert answers(backend) == []


def test_a_reply_names_its_model_and_counts_its_tokens(backend):
    [reply] = answers(backend, request(max_tokens=4))
    assert isinstance(reply.text, str)
    assert reply.model
    assert reply.finish in ("stop", "length")
    assert reply.output_tokens > 0
    assert reply.input_tokens >= sum(len(turn.content.split()) for turn in TURNS)
    assert 0 <= reply.cached_tokens <= reply.input_tokens
    assert reply.logprobs is None


def test_each_request_of_a_batch_gets_its_own_kind_of_answer(backend):
    verdicts = ("good", "bad")
    letter, whole, verdict = answers(
        backend,
        request(temperature=0, choices=LETTERS),
        request(temperature=0, schema=SCHEMA),
        request(temperature=0, choices=verdicts),
    )
    assert chosen(letter) in LETTERS
    assert chosen(verdict) in verdicts
    fields = json.loads(whole.text)
    assert list(fields) == ["sure", "move"]
    assert fields["sure"] in ("yes", "no")
    assert fields["move"] in (1, 2, 3)


def test_the_seed_decides_the_answer(backend, name):
    length = 1 if name in ("llama", "transformers") else 40  # real models are slow
    seeded = [request(temperature=1.5, seed=seed, max_tokens=length) for seed in range(6)]
    first = [reply.text for reply in answers(backend, *seeded)]
    assert len(set(first)) > 1
    assert [reply.text for reply in answers(backend, *reversed(seeded))] == first[::-1]


def test_exact_gives_the_letters_probabilities_whatever_the_temperature(backend, name):
    asked = [request(temperature=t, max_tokens=1, choices=LETTERS, exact=True) for t in (0.1, 2)]
    if name == "gemini":
        with pytest.raises(InputError, match="log-probabilities"):
            answers(backend, *asked)
        return
    cold, hot = (dict(reply.logprobs) for reply in answers(backend, *asked))
    assert {token.strip() for token in cold} <= set(LETTERS)
    assert 0 < sum(map(math.exp, cold.values())) <= 1 + 1e-6
    assert cold == pytest.approx(hot, abs=0.1)


def test_a_prompt_too_long_is_refused_with_both_sizes(backend, name):
    context = {"llama": "512", "vllm": "512", "transformers": "8,?192"}.get(name)
    long = request("word " * 9000)
    if context is None:  # scripts and loopback servers have no context to overflow
        assert len(answers(backend, long)) == 1
        return
    with pytest.raises(InputError, match=rf"(9|45),?0\d\d tokens.*{context}"):
        answers(backend, long)


def test_a_batch_given_up_half_way_does_not_leak_into_the_next(backend):
    replies = backend.generate([request(max_tokens=1, seed=seed) for seed in range(3)])
    next(replies)
    replies.close()
    assert len(answers(backend, request(max_tokens=1))) == 1
