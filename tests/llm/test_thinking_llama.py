"""Thinking and the date on a real llama-server, with templates that think and print the day."""

import json

import pytest

from tests.backends import LETTERS, ask
from tests.llama_server import llama_server

pytestmark = pytest.mark.torch  # the GGUF file is made with it

TURNS = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n"
    "{% if m.reasoning_content %}<think>\n{{ m.reasoning_content }}\n</think>\n\n{% endif %}"
    "{{ m.content }}<|im_end|>\n{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n"
    "{% if enable_thinking is defined and not enable_thinking %}<think>\n\n</think>\n\n"
    "{% else %}<think>\n{% endif %}{% endif %}"
)
DATES = {"variable": "date_string", "clock": "strftime_now('%d %b %Y')"}
QUESTION = "What is today's date? A or B?"


def system_turn(date):
    return f"<|im_start|>system\nToday is {date}.<|im_end|>\n"


@pytest.fixture(scope="module", params=DATES)
def llama(request, tmp_path_factory):
    template = tmp_path_factory.mktemp("llama") / "thinking.jinja"
    template.write_text(system_turn(f"{{{{ {DATES[request.param]} }}}}") + TURNS + "\n")
    flags = ["--chat-template-file", template, "--reasoning-budget", "12"]
    with llama_server(*flags, "--override-kv", "tokenizer.ggml.add_bos_token=bool:true") as block:
        yield block


def test_the_model_reads_the_fixed_date_and_an_empty_thought(llama):
    first_token = {"choices": tuple("0123456789"), "exact": True}
    prompt = (
        f"{system_turn('05 Mar 2024')}<|im_start|>user\n{QUESTION}<|im_end|>\n"
        "<|im_start|>assistant\n<think>\n\n</think>\n\n"
    )
    by_hand = "{% if not messages %}{{ messages[0].content }}{% endif %}" + prompt + "{{ '' }}"
    expected = ask(llama, QUESTION, chat_format=by_hand, **first_token)
    reply = ask(llama | {"date": "2024-03-05"}, QUESTION, thinking=False, **first_token)
    other = ask(llama | {"date": "2011-11-30"}, QUESTION, thinking=False, **first_token)
    assert reply.input_tokens == expected.input_tokens
    assert dict(reply.logprobs) == pytest.approx(dict(expected.logprobs), abs=0.01)
    assert dict(other.logprobs) != pytest.approx(dict(expected.logprobs), abs=0.01)


@pytest.mark.parametrize("thinking", [True, False])
def test_a_constraint_follows_the_thinking(llama, thinking):
    reply = ask(
        llama, "Say hello.", max_tokens=120, temperature=0, choices=LETTERS, thinking=thinking
    )
    assert json.loads(reply.text)["choice"] in LETTERS
    assert bool(reply.thinking) is thinking
