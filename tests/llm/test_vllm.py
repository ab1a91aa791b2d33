"""The vllm backend against a strict stand-in, and against vLLM where there is a GPU."""

import importlib.util
import json
import math
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from coopsim.errors import InputError, MissingExtra, RunStopped
from tests import vllm_stand_in
from tests.backends import LETTERS, RAW_FORMAT, SCHEMA, ask, opened, request
from tests.needs import SMALL_MODEL
from tests.vllm_stand_in import SamplingParams, StructuredOutputsParams, Tokenizer

VLLM = {"backend": "vllm", "model": "some/model"}
PAPER = {"dtype": "float16", "max_model_len": 8192, "gpu_memory_utilization": 0.44}


@pytest.fixture
def engines(monkeypatch):
    return vllm_stand_in.install(monkeypatch)


def test_options_go_to_the_engine_and_closing_stops_it(engines):
    with opened(VLLM | {"options": PAPER}) as backend:
        [engine] = engines
        assert engine.arguments == ("some/model", "hf", "float16", 8192, 0.44)
        assert engine.running
    assert not engine.running
    backend.close()


def test_a_batch_is_one_call_with_settings_for_each_request(engines):
    requests = [request(schema=SCHEMA), request(temperature=0.3, seed=8, choices=LETTERS)]
    with opened(VLLM) as backend:
        replies = dict(backend.generate(requests))
    [batch] = engines[0].batches
    off = {"top_p": 1, "top_k": 0, "min_p": 0, "repetition_penalty": 1}
    off |= {"presence_penalty": 0, "frequency_penalty": 0, "max_tokens": 50}
    whole, letter = StructuredOutputsParams(json=SCHEMA), StructuredOutputsParams(choice=["A", "B"])
    assert [params for _, params in batch] == [
        SamplingParams(temperature=0.8, seed=7, structured_outputs=whole, **off),
        SamplingParams(temperature=0.3, seed=8, structured_outputs=letter, **off),
    ]
    assert (replies[1].input_tokens, replies[1].output_tokens) == (len(batch[1][0]), 1)


@pytest.mark.parametrize(
    ("chat_format", "prompt", "merged"),
    [
        (None, "<s>[system]Be brief.[user]Hello.\n\nA or B?[assistant]", True),
        (RAW_FORMAT, "<s>[Be brief.][Hello.][A or B?]", False),
    ],
)
def test_the_prompt_has_one_bos_and_merging_is_recorded(engines, chat_format, prompt, merged):
    reply = ask(VLLM, chat_format=chat_format)
    [[(ids, _)]] = engines[0].batches
    assert (Tokenizer().decode(ids), reply.merged_turns) == (prompt, merged)


def test_exact_asks_for_every_spelling_of_the_letters(engines):
    reply = ask(VLLM, choices=LETTERS, exact=True)
    shares = {text: math.exp(logprob) for text, logprob in reply.logprobs}
    assert shares == pytest.approx({"A": 0.4, " A": 0.1, "B": 0.2, " B": 0.05})
    [[(_, params)]] = engines[0].batches
    assert (params.structured_outputs, params.max_tokens, params.temperature) == (None, 1, 1)


def test_an_answer_is_never_shortened_to_fit(engines):
    raw = {"messages": "x" * 97, "chat_format": RAW_FORMAT}  # 100 tokens with <s>, [ and ]
    assert ask(VLLM, **raw, max_tokens=412).input_tokens == 100
    with pytest.raises(InputError, match=r"100 tokens.*413.*context of 512"):
        ask(VLLM, **raw, max_tokens=413)


@pytest.mark.parametrize(
    ("keys", "name"),
    [
        ({"model": "no/such-model"}, "no/such-model"),
        ({"options": {"max_model_length": 1}}, "max_model_length"),
        ({"options": {"logprobs_mode": "raw_logits"}}, "options.logprobs_mode"),
    ],
)
def test_a_wrong_model_or_option_is_one_line(engines, keys, name):
    with pytest.raises(InputError, match=name) as caught:
        opened(VLLM | keys)
    assert "\n" not in str(caught.value)


def test_a_refused_request_is_an_input_error(engines):
    with pytest.raises(InputError, match="schema is not supported"):
        ask(VLLM, schema={"$ref": "#"})


def test_a_broken_call_is_no_reply_and_the_others_are_kept(engines):
    kept = []
    with opened(VLLM) as backend, pytest.raises(RunStopped, match="1 of 3"):
        engines[0].finish_reasons = {0: "error"}
        for position, _ in backend.generate([request()] * 3):
            kept.append(position)
    assert kept == [1, 2]


def test_a_dead_engine_stops_the_run(engines):
    with opened(VLLM) as backend, pytest.raises(RunStopped, match="engine has stopped"):
        engines[0].running = False
        list(backend.generate([request()]))


def test_a_missing_vllm_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "vllm", None)
    with pytest.raises(MissingExtra, match=r"\[vllm\]"):
        opened(VLLM)


@pytest.mark.skipif(
    not (importlib.util.find_spec("vllm") and shutil.which("nvidia-smi")),
    reason="needs vLLM and a GPU",
)
def test_the_real_engine_answers_from_a_worker_thread_and_frees_the_gpu():
    options = PAPER | {"gpu_memory_utilization": 0.6, "enforce_eager": True}
    requests = [request(schema=SCHEMA, max_tokens=200), request(choices=LETTERS)]
    requests += [request(choices=LETTERS, exact=True)]

    def answers():
        with opened({"backend": "vllm", "model": SMALL_MODEL, "options": options}) as backend:
            return dict(backend.generate(requests))

    for _ in range(2):  # the second engine fits only if the first has let go
        with ThreadPoolExecutor(1) as worker:
            replies = worker.submit(answers).result()
        assert list(json.loads(replies[0].text)) == ["sure", "move"]
        assert replies[1].text in LETTERS
        assert {text.strip() for text, _ in replies[2].logprobs} == set(LETTERS)
        assert 0 < sum(math.exp(logprob) for _, logprob in replies[2].logprobs) <= 1
