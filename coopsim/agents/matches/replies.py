"""Reading a player's reply in a match."""

import re

from coopsim.agents.replies.json_objects import json_objects
from coopsim.agents.replies.picks import read_pick
from coopsim.agents.replies.thinking import clear_answer
from coopsim.configs.models.matches_pack import MatchPack
from coopsim.llm.journal import Reading


def read_choice(text: str, cut_off: bool, pack: MatchPack) -> Reading:
    """Its `label`, and any `message` and `reasoning`. Empty if it states no one choice."""
    answer = clear_answer(text)
    names = {word.casefold(): name for name, word in pack.words}
    drafts = [
        ([(names.get(key.casefold()), value) for key, value in found.fields.items()], found.closed)
        for found in json_objects(answer)
    ]
    drafts = [draft for draft in drafts if "choice" in dict(draft[0])]
    if not drafts:
        labels = "|".join(map(re.escape, names))
        _, *parts = re.split(
            rf"(?im)^[ *_#>-]{{0,8}}({labels})[*_ ]{{0,4}}[:\uff1a][*_ ]{{0,4}}", answer
        )
        drafts = [
            (
                [
                    (names.get(k.casefold()), v)
                    for k, v in zip(parts[::2], parts[1::2], strict=True)
                ],
                not cut_off,
            )
        ]
    choices = [str(value) for fields, _ in drafts for name, value in fields if name == "choice"]
    if not choices:
        label = read_pick(text, cut_off, pack.answers)
        said_more = len(answer) > max(map(len, pack.answers)) + 4
        return (
            {"label": label} | ({"reasoning": _storable(answer)} if said_more else {})
            if label
            else {}
        )
    fields, whole = drafts[-1]
    picked = {read_pick(choice, False, pack.answers) for choice in choices}
    if len(picked) > 1 or None in picked or (not whole and fields[-1][0] == "choice"):
        return {}
    kept = fields if whole or fields[-1][0] == "reasoning" else fields[:-1]
    texts = {
        name: _storable(str(value or ""))
        for name, value in kept
        if name in ("message", "reasoning")
    }
    return (
        {"label": picked.pop()}
        | {name: text for name, text in texts.items() if name and text}
        | ({} if whole else {"truncated": True})
    )


def _storable(text: str) -> str:
    return text.strip().encode(errors="replace").decode()
