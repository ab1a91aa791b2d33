import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from coopsim import Decision
from coopsim.agents.replies.moves import read_move
from coopsim.agents.replies.picks import read_label, read_verdict


@pytest.mark.parametrize(
    "text",
    [
        *("B", "B)", "**B**", "b.", " b\n", "(B)", "Option B", "I choose B", "I choose **B**."),
        *('{"choice": "B"}', "The player chose option B.", "Answer: B", "B. A would pay less."),
        *("A rational player picks B", "I pick B because A pays less.", "<think>A?</think>B"),
        "If the other player chooses A, I get 5. I choose B.",
        "I do not choose A. My choice is B.",
        "B is my pick",
        "B) It pays more.",
        "Choosing A is risky. Therefore, B.",
        "Choice A gives me 5 at worst. So I'll take B.",
        "Maybe I pick A.\n</think>\n\nB",
    ],
)
def test_the_letter_b(text):
    assert read_label(text) == "B"


@pytest.mark.parametrize(
    "text",
    [
        "A",
        "a",
        "I choose A because it is safe",
        "I pick a.",
        "I prefer A over B.",
        "I'll take A rather than B",
    ],
)
def test_the_letter_a(text):
    assert read_label(text) == "A"


@pytest.mark.parametrize(
    "text",
    [
        *("", "A or B", "A/B", "none", "I choose A or B", "Not A", "I would not choose A"),
        *("I choose a strategy", "A player must think", "I choose A. No, I choose B."),
        *("The other player picks B.", "AB", "<think>B", '{"choice": "none"}', "Both A and B"),
        "Option A gives 10 points. Option B gives",
        "If you pick A, you get",
        *("A dominates B", "Option A yields more than option B.", "I reject B", "B is worse."),
        *("A) 10 points\nB) 5 points", "Should I choose A?", "Suppose I choose A."),
    ],
)
def test_no_letter(text):
    assert read_label(text) is None


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("good", True),
        ("**Good.**", True),
        ('{"choice": "bad"}', False),
        ("bad\nThe first step is good, though.", False),
        ("The answer is bad", False),
        ("not good", None),
        ("good or bad", None),
        ("", None),
        ("goodness", None),
        ("This is no good.", None),
        ("The answer is far from good.", None),
        ("It starts good but the sum is incorrect", None),
        ("Good, but the sum is wrong", None),
    ],
)
def test_verdicts(text, verdict):
    assert read_verdict(text) is verdict


@given(
    st.sampled_from(["I prefer {} over {}.", "{} beats {}", "Not {1}. I choose {0}.", "{}, not {}"])
)
def test_neither_letter_is_favoured(form):
    assert (read_label(form.format(*"AB")), read_label(form.format(*"BA"))) in [
        ("A", "B"),
        (None, None),
    ]


def test_the_unfinished_sentence_of_a_cut_off_reply_states_no_pick():
    assert read_label("Let me see. I choose A, then", cut_off=True) is None
    assert read_label("I choose B. The reason is th", cut_off=True) == "B"


JSON = '{"distance": 17, "direction": 280, "strategy": "Defect", "reasoning": "Why not."}'


@pytest.mark.parametrize(
    "text",
    [
        JSON,
        f"```json\n{JSON}\n```",
        f"Here you go: {JSON} Good luck!",
        '{"Action": [17, 280], "Strategy": "defect", "Reasoning": "Why not."}',
        "Action: [17, 280]\nStrategy: Defect\nReasoning: Why not.",
        "**Action:** [17, 280°]\r\n**Strategy**: Defect\r\n**Reasoning:** Why not.",
        "- action: (17.0, -80 degrees)\n- strategy: **DEFECT**\n- reasoning: Why not.",
        "Action: [17, 280], Strategy: Defect (they left me) Reasoning: Why not.",
        JSON.replace("Defect", "Cooperate") + "</think>" + JSON,
        "```\nStrategy: Defect.\nAction: 17, 640\nReasoning: Why not.\n```",
    ],
)
def test_both_reply_forms(text):
    assert read_move(text) == (Decision("D", 17, 280, "Why not."), False)


def test_only_the_field_counts():
    text = "Action: [1, 2]\nStrategy: Cooperate\nReasoning: I will not defect. {Defect} is bad."
    assert read_move(text).decision.strategy == "C"


@pytest.mark.parametrize(("written", "read"), [(-90, 270), (450, 90), (360, 0)])
def test_directions_wrap(written, read):
    assert read_move(f"Action: [1, {written}]\nStrategy: Defect").decision.direction == read


@pytest.mark.parametrize(
    "text",
    [
        "",
        *(JSON.replace("17", bad) for bad in ("NaN", "Infinity", "1e999", "-3", "null", "true")),
        JSON.replace("280", "-Infinity"),
        JSON.replace("17", "9" * 5000),
        JSON.replace("Defect", "Cooperate or Defect"),
        JSON[:45],
        "Action: [nan, 5]\nStrategy: Defect",
        "Action: [1, inf]\nStrategy: Defect",
        "Action: [angle: 280, magnitude: 17]\nStrategy: Defect",
        "Action: [1, 2]\nStrategy: Cooperate, or else defect",
        JSON + " Or rather: " + JSON.replace("Defect", "Cooperate"),
        "Action: [1, 2, 3]\nStrategy: Defect",
        "Action: [1, 2]\nReasoning: I will cooperate.",
        "Action: [1, 2]\nStrategy: Do not cooperate",
        "Action: [1, 2]\nStrategy: Defect\nAction: [1, 2]\nStrategy: Cooperate",
        "Action: [distance, direction]\nStrategy: Cooperate or Defect",
    ],
)
def test_unreadable_moves(text):
    assert read_move(text) is None


@pytest.mark.parametrize(
    "text", ["Action: [1, 2]\nStrategy: C", "Strategy: Defect\nAction: 17, 28"]
)
def test_a_reply_that_may_be_cut_off_inside_its_decision_is_unreadable(text):
    assert read_move(text) is not None
    assert read_move(text, cut_off=True) is None


@given(
    st.sampled_from(["Cooperate", "Defect"]),
    st.floats(0, 1e6),
    st.floats(0, 360, exclude_max=True),
    st.text(min_size=1).filter(str.strip),
    st.integers(0, 300),
)
def test_json_is_read_back_and_any_prefix_gives_that_decision_or_none(word, far, way, why, cut):
    text = json.dumps({"distance": far, "direction": way, "strategy": word, "reasoning": why})
    assert read_move(text) == (Decision(word, far, way, why.strip()), False)
    if move := read_move(text[:cut], cut_off=True):
        decision = move.decision
        assert (decision.strategy, decision.distance, decision.direction) == (word[0], far, way)
        assert move.truncated == (cut < len(text))


PIECES = ["Action:", "Strategy:", "Reasoning:", "Defect", "[", "]", "{", "}", '"', ",", "\n", "A"]


@given(st.lists(st.sampled_from([*PIECES, '"strategy":', '"action":', "1", "\ud83d"]) | st.text()))
def test_no_text_breaks_a_parser(pieces):
    text = "".join(pieces)
    assert read_label(text) in ("A", "B", None)
    assert read_verdict(text) in (True, False, None)
    move = read_move(text)
    assert move is None or move.decision.strategy in ("C", "D")
