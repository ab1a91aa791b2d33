"""From turns to the text that a model reads."""

from collections.abc import Sequence
from typing import Any

import jinja2

from coopsim.configs.files.templates import compile_template
from coopsim.configs.llm import CHAT_FORMAT_NAMES
from coopsim.errors import InputError, one_line
from coopsim.llm.backend import Message

# Level 0 leaves the turns alone, 1 joins those of one role, 2 also makes the system turn a user's.
MERGE_LEVELS = range(3)


def as_dicts(messages: Sequence[Message]) -> list[dict[str, str]]:
    return [{"role": role, "content": content} for role, content in messages]


def merge_turns(messages: Sequence[Message], level: int) -> tuple[Message, ...]:
    """The same text in fewer turns, for templates that insist on alternating roles."""
    merged: list[Message] = []
    for role, content in messages:
        if level >= 2 and role == "system":
            role = "user"
        if level >= 1 and merged and merged[-1].role == role:
            content = f"{merged.pop().content}\n\n{content}"
        merged.append(Message(role, content))
    return tuple(merged)


def apply_chat_format(chat_format: str, messages: Sequence[Message]) -> str:
    """The whole raw prompt, special tokens included."""
    template = compile_template(chat_format, CHAT_FORMAT_NAMES)
    return template(messages=as_dicts(messages), add_generation_prompt=True)


def prompt_text(
    tokenizer: Any, messages: Sequence[Message], chat_format: str | None
) -> tuple[str, bool]:
    """The raw prompt for a Hugging Face tokenizer, and whether turns had to be merged.

    It holds its own special tokens, so encode it with `add_special_tokens=False`.
    """
    if chat_format is not None:
        return apply_chat_format(chat_format, messages), False
    if not tokenizer.chat_template:
        raise InputError(f"{tokenizer.name_or_path} has no chat template; give a chat_format")
    for level in MERGE_LEVELS:
        turns = as_dicts(merge_turns(messages, level))
        try:
            text = tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=True)
        except jinja2.TemplateError as error:
            refusal = one_line(error)
        else:
            return text, level > 0
    raise InputError(f"{tokenizer.name_or_path} refuses the turns ({refusal}); give a chat_format")
