"""Short ways to put one request to one backend."""

from contextlib import closing

from coopsim.configs.llm import LlmConfig
from coopsim.llm.backend import Message, Request, Resend
from coopsim.llm.backends.registry import open_backend

TURNS = (Message("system", "Be brief."), Message("user", "Hello."), Message("user", "A or B?"))
LETTERS = ("A", "B")
SCHEMA = {  # not in alphabetical order
    "type": "object",
    "properties": {
        "sure": {"type": "string", "enum": ["yes", "no"]},
        "move": {"type": "integer", "minimum": 1, "maximum": 3},
    },
    "required": ["sure", "move"],
    "additionalProperties": False,
}
RAW_FORMAT = "<s>{% for m in messages %}[{{ m.content }}]{% endfor %}"


def request(messages=TURNS, temperature=0.8, max_tokens=50, seed=7, **fields):
    if isinstance(messages, str):
        messages = (Message("user", messages),)
    return Request(messages, temperature, max_tokens, seed, **fields)


def opened(block):
    return closing(open_backend(LlmConfig.model_validate(block)))


def ask(block, *args, **fields):
    """One try, on a backend of its own."""
    with opened(block) as backend:
        [(_, reply)] = backend.generate([request(*args, **fields)])
    return reply


def until_answered(backend, sent):
    """The reply, and how often the backend first adapted to a refusal."""
    for resends in range(12):
        try:
            return backend.complete(sent), resends
        except Resend:
            continue
    raise AssertionError("it never settles")
