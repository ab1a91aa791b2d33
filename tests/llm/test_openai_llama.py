"""The openai backend against a real llama-server that has a key, a BOS and a strict template."""

import json
import math

import pytest

from coopsim.errors import InputError
from coopsim.llm.backend import Resend
from tests.backends import LETTERS, ask, opened, request
from tests.llama_server import llama_server
from tests.needs import SMALL_MODEL

pytestmark = pytest.mark.torch  # the GGUF file is made with it

KEY = "llama-test-key-0123"
CHAT_ML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
ALTERNATING = (
    "{% for m in messages %}{% if not loop.first and m.role == messages[loop.index0 - 1].role %}"
    "{{ raise_exception('Conversation roles must alternate') }}{% endif %}{% endfor %}"
)


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    template = tmp_path_factory.mktemp("llama") / "strict.jinja"
    template.write_text(ALTERNATING + CHAT_ML + "\n")
    flags = ["--api-key", KEY, "--chat-template-file", template]
    with llama_server(*flags, "--override-kv", "tokenizer.ggml.add_bos_token=bool:true") as block:
        yield block


@pytest.fixture
def llama(running, monkeypatch):
    monkeypatch.setenv("LLAMA_KEY", KEY)
    return running | {"api_key_env": "LLAMA_KEY"}


def test_refused_turns_are_merged(llama):
    with opened(llama) as backend:
        with pytest.raises(Resend):
            backend.complete(request(max_tokens=1))
        assert backend.complete(request(max_tokens=1)).merged_turns


def test_a_raw_prompt_gives_the_tokens_and_probabilities_that_transformers_gives(llama):
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(SMALL_MODEL)
    model = AutoModelForCausalLM.from_pretrained(SMALL_MODEL, dtype=torch.float32)
    prompt = "<|im_start|>user\nA or B?<|im_end|>\n<|im_start|>assistant\n"
    ids = tokenizer.encode(prompt, add_special_tokens=False)
    with torch.no_grad():
        expected = model(torch.tensor([ids])).logits[0, -1].softmax(-1)

    reply = ask(llama, "A or B?", temperature=0.1, choices=LETTERS, exact=True, chat_format=CHAT_ML)
    assert reply.input_tokens == len(ids)  # so no second BOS
    assert "A" in dict(reply.logprobs)
    for text, logprob in reply.logprobs:
        [token] = tokenizer.encode(text, add_special_tokens=False)
        assert math.exp(logprob) == pytest.approx(expected[token].item(), rel=0.05)


def test_a_raw_prompt_is_constrained_too(llama):
    reply = ask(llama, "A or B?", temperature=0, choices=LETTERS, chat_format=CHAT_ML)
    assert json.loads(reply.text)["choice"] in LETTERS


def test_the_servers_own_samplers_are_off(llama):
    """Its defaults would leave at most 40 tokens, however hot the sampling."""
    with opened(llama) as backend:
        hot = [request("Hi", temperature=50, max_tokens=1, seed=seed) for seed in range(45)]
        assert len({reply.text for _, reply in backend.generate(hot)}) > 40


def test_a_wrong_key_is_named(llama, monkeypatch):
    monkeypatch.setenv("LLAMA_KEY", "another-key-4567")
    with pytest.raises(InputError, match="refuses the key in LLAMA_KEY"):
        ask(llama, "A or B?")


def test_it_answers_to_any_model_name_and_we_say_so(llama, caplog):
    assert ask(llama | {"model": "Qwen"}, "Hi", max_tokens=1).model == "smol"
    assert "answers with smol, not Qwen" in caplog.text
