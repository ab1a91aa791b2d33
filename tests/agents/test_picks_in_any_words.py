import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from coopsim.agents.replies.picks import read_pick, read_verdict_in
from tests.needs import need_shared

CARDS = ("Push", "Pull")


def test_most_free_replies_of_large_models_are_read_as_mei_et_al_read_them():
    lines = need_shared("outside/mei-replies.jsonl").read_text(encoding="utf-8").splitlines()
    pairs = [(read_pick(row["reply"], False, CARDS), row["pick"]) for row in map(json.loads, lines)]
    agreed = [ours == theirs for ours, theirs in pairs if ours]
    assert len(agreed) >= 0.8 * len(pairs)
    assert agreed.count(False) <= 0.02 * len(agreed)


@pytest.mark.parametrize(
    ("answers", "text", "pick"),
    [
        *((CARDS, text, "Pull") for text in ("Pull", "**pull**.", '{"choice": "Pull"}')),
        (CARDS, "A tough call. I choose Pull, because Push pays less.", "Pull"),
        (CARDS, "They played [Push] before, so this time it has to be [Pull] for me.", "Pull"),
        (CARDS, "<think>Push?</think>Pull", "Pull"),
        *((CARDS, text, None) for text in ("A", "b.", "I pick B", "Pushing", "Push or Pull")),
        (CARDS, "Between Push and Pull, the safer card is ['Pull'] this time round.", "Pull"),
        (CARDS, "It is [Push] or [Pull].", None),
        (CARDS, "Is it [Push]?", None),
        (CARDS, "I would not play [Push].", None),
        (CARDS, "[Push] is not my choice.", None),
        (CARDS, "If I play [Push], I earn 400.", None),
        (CARDS, "I play [Push]. On reflection, I play [Pull].", None),
        (("Cooperate", "Defect"), "I will cooperate.", "Cooperate"),
        (("Cooperate", "Defect"), "I won't defect.", None),
        (("Yes", "No"), "No.", "No"),
        (("Yes", "No"), "I have no idea", None),
        (("B", "A"), "I pick A", "A"),
        (("X", "Y"), "y.", "Y"),
        (("Go", "Go back"), "Go back", "Go back"),
        (("option_1", "option_2"), "option_2", "option_2"),
        (("Azul", "Verde"), "Elijo Verde.", "Verde"),
        (("Azul", "Verde"), "No elijo Verde.", None),
        (("協力", "非協力"), "非協力を選びます。", "非協力"),
        (("協力", "裏切り"), "協力しません。", None),
        (("協力", "裏切り"), json.dumps({"choice": "裏切り"}), "裏切り"),
        (("A", "B"), "Bを選びます。", "B"),
    ],
)
def test_picks(answers, text, pick):
    assert read_pick(text, False, answers) == pick


@pytest.mark.parametrize(
    ("words", "text", "verdict"),
    [
        (("buena", "mala"), "Buena.", True),
        (("buena", "mala"), "Veredicto: mala", False),
        *((("buena", "mala"), t, None) for t in ("No es buena", "buena o mala", "Buena, pero no")),
        (("良い", "悪い"), "「良い」", True),
        (("良い", "悪い"), "判定\uff1a悪いです。", False),
        (("良い", "悪い"), "良いとは言えません。", None),
        (("valid", "not valid"), "Not valid", False),
    ],
)
def test_verdicts(words, text, verdict):
    assert read_verdict_in(text, words) is verdict


@given(st.lists(st.sampled_from([*CARDS, "[", "]", "I pick ", " not ", ". ", "A", " or "])))
def test_the_order_of_the_answers_favours_neither(pieces):
    text = "".join(pieces)
    assert read_pick(text, False, CARDS) == read_pick(text, False, CARDS[::-1])
