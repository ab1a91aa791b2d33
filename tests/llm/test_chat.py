from types import SimpleNamespace

import jinja2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coopsim.errors import InputError
from coopsim.llm.backend import Message
from coopsim.llm.chat import MERGE_LEVELS, apply_chat_format, merge_turns, prompt_text
from tests.backends import RAW_FORMAT, TURNS

conversations = st.lists(
    st.builds(Message, st.sampled_from(["system", "user", "assistant"]), st.text()), max_size=6
)


def tokenizer(accepted_roles, chat_template="a template"):
    def apply_chat_template(turns, *, tokenize=True, add_generation_prompt=False):
        assert (tokenize, add_generation_prompt) == (False, True)
        if [turn["role"] for turn in turns] != accepted_roles:
            raise jinja2.TemplateError("roles must\nalternate")
        return "|".join(turn["content"] for turn in turns)

    return SimpleNamespace(
        name_or_path="some/model",
        chat_template=chat_template,
        apply_chat_template=apply_chat_template,
    )


@given(conversations, st.sampled_from(MERGE_LEVELS))
def test_merging_keeps_all_the_text_in_order(turns, level):
    merged = merge_turns(turns, level)
    assert "\n\n".join(text for _, text in merged) == "\n\n".join(text for _, text in turns)
    roles = [role for role, _ in merged]
    if level == 0:
        assert merged == tuple(turns)
    else:
        assert all(roles[i] != roles[i - 1] for i in range(1, len(roles)))
    assert level < 2 or "system" not in roles


@pytest.mark.parametrize(
    ("roles", "expected"),
    [
        (["system", "user", "user"], ("Be brief.|Hello.|A or B?", False)),
        (["system", "user"], ("Be brief.|Hello.\n\nA or B?", True)),
        (["user"], ("Be brief.\n\nHello.\n\nA or B?", True)),
    ],
    ids=["Qwen", "Mistral", "Gemma"],
)
def test_turns_are_merged_no_more_than_the_template_demands(roles, expected):
    assert prompt_text(tokenizer(roles), TURNS, None) == expected


def test_a_chat_format_bypasses_the_template():
    assert prompt_text(tokenizer([]), TURNS, RAW_FORMAT) == (
        "<s>[Be brief.][Hello.][A or B?]",
        False,
    )


def test_a_chat_format_keeps_every_byte():
    source = "<|a|>\n{{ messages[0].content }} \n{% if add_generation_prompt %}<|b|>{% endif %}\n\n"
    text = apply_chat_format(source, [Message("user", "{{ 1 }} < é & 2")])
    assert text == "<|a|>\n{{ 1 }} < é & 2 \n<|b|>\n\n"


@pytest.mark.parametrize(
    ("template", "reason"), [(None, "no chat template"), ("a template", "roles must alternate")]
)
def test_a_model_that_takes_no_turns_asks_for_a_chat_format(template, reason):
    with pytest.raises(InputError, match=f"some/model.*{reason}.*chat_format"):
        prompt_text(tokenizer([], template), TURNS, None)
