from types import SimpleNamespace

import jinja2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coopsim.configs.llm import LlmConfig
from coopsim.errors import InputError
from coopsim.llm.backend import Message, Request
from coopsim.llm.chat import MERGE_LEVELS, apply_chat_format, date_notes, merge_turns, prompt_text
from tests.backends import RAW_FORMAT, TURNS

conversations = st.lists(
    st.builds(Message, st.sampled_from(["system", "user", "assistant"]), st.text()), max_size=6
)


def tokenizer(accepted_roles, chat_template="a template"):
    def apply_chat_template(turns, *, tokenize=True, add_generation_prompt=False, **_):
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


def templated(source):
    """The library's own rendering, without a vocabulary."""
    templates = pytest.importorskip("transformers.utils.chat_template_utils")

    def apply_chat_template(turns, *, tokenize, chat_template=source, **values):
        return templates.render_jinja_template([turns], chat_template=chat_template, **values)[0][0]

    return SimpleNamespace(
        chat_template=source,
        get_chat_template=lambda: source,
        apply_chat_template=apply_chat_template,
    )


@pytest.mark.parametrize(
    ("source", "date", "printed", "noted"),
    [
        ("{{ strftime_now('%d %B %Y') }}", None, "01 January 2026", "2026-01-01"),
        ("{{ strftime_now('%d %B %Y') }}", "2031-05-04", "04 May 2031", "2031-05-04"),
        ("{{ date_string | default('26 Jul 2024') }}", None, "26 Jul 2024", None),
        ("{{ date_string | default('26 Jul 2024') }}", "2031-05-04", "04 May 2031", "2031-05-04"),
        ("no date", "2031-05-04", "no date", None),
    ],
)
def test_the_date_is_fixed_and_noted_where_it_is_printed(source, date, printed, noted):
    assert prompt_text(templated(source), TURNS, None, date=date)[0] == printed
    notes = date_notes(templated(source), Request(TURNS, 0, 1, 0), date)
    assert [noted in note for note in notes] == ([True] if noted else [])


@pytest.mark.parametrize("date", ["tomorrow", "2026-02-30", "01/02/2026", True])
def test_a_date_must_be_one(date):
    with pytest.raises(ValueError, match="must be a date such as"):
        LlmConfig(backend="transformers", model="any", date=date)


@pytest.mark.parametrize(
    ("source", "texts"),
    [
        ("{{ enable_thinking | default('habit') }}", ["habit", "True", "False"]),
        ("{{ thinking | default('habit') }}", ["habit", "True", "False"]),
        ("{{ 'bot<think>\\n' }}", ["bot<think>\n", "bot<think>\n", "bot<think>\n\n</think>\n\n"]),
    ],
)
def test_thinking_reaches_the_template_or_is_closed_for_it(source, texts):
    found = [prompt_text(templated(source), TURNS, None, thinking=t) for t in (None, True, False)]
    assert [text for text, _ in found] == texts
