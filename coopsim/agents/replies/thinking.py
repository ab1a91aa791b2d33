"""Telling a model's answer from its thinking."""


def without_thinking(text: str) -> str:
    """Some templates open the thinking themselves, so the reply may hold only its end."""
    answer = text.rpartition("</think>")[2]
    return "" if answer.lstrip().startswith("<think>") else answer
