"""Testing weights on runs that they were not learned from."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from coopsim.agents.swarm.distilled.pupil import Pupil
from coopsim.analysis.report.conditions import spread
from coopsim.analysis.swarm.distil.examples import Examples
from coopsim.analysis.swarm.distil.fidelity import HeldOut, predictions
from coopsim.analysis.swarm.distil.learning import learn
from coopsim.analysis.swarm.distil.side_by_side import Course, course_of
from coopsim.analysis.tidy import tidy
from coopsim.configs.distilled import Distilled
from coopsim.configs.models.swarm_weights import SwarmWeights
from coopsim.llm.client import derive_seed
from coopsim.model.swarm.model import SwarmModel
from coopsim.runs.swarm.distil.lessons import Lesson
from coopsim.runs.swarm.distil.teachers import describe_teachers

FOLDS, COMPARED_RUNS, TRIALS = 4, 8, 5
_LAST_PART = 0.25  # of a lone run


class Fold(NamedTuple):
    learned_from: Sequence[Lesson]
    tested_on: Sequence[Lesson]


def weights_from(lessons: Sequence[Lesson]) -> SwarmWeights:
    about = describe_teachers([lesson.teacher for lesson in lessons])
    return learn(Examples.joined([lesson.examples for lesson in lessons]), about)


def folds(lessons: Sequence[Lesson]) -> list[Fold]:
    """Each run is held out once, with any of the same start. A lone run holds out its own end."""
    if len(lessons) == 1:
        (lone,) = lessons
        cut = round(lone.examples.size * (1 - _LAST_PART))
        start, end = (replace(lone, examples=lone.examples.rows(p)) for p in np.s_[:cut, cut:])
        return [Fold([start], [end])]
    groups, starts = pd.factorize(pd.Series([lesson.start for lesson in lessons], dtype=object))
    if len(starts) == 1:
        groups = np.arange(len(lessons))
    places = np.random.default_rng(0).permutation(groups.max() + 1)
    dealt = list(zip(places[groups], lessons, strict=True))
    return [
        Fold(
            [lesson for place, lesson in dealt if place % FOLDS != n],
            [lesson for place, lesson in dealt if place % FOLDS == n],
        )
        for n in range(min(FOLDS, len(places)))
    ]


def met_before(fold: Fold) -> list[str]:
    """The tested runs that start as another run did, which was learned from."""
    return [
        tested.name
        for tested in fold.tested_on
        if any(tested.start == each.start for each in fold.learned_from if each.name != tested.name)
    ]


def held_out(tests: Sequence[tuple[Fold, SwarmWeights]], *, simulate: bool) -> Iterator[HeldOut]:
    whole = sorted(
        lesson.name
        for fold, _ in tests
        for lesson in fold.tested_on
        if simulate and lesson.swarm and not lesson.teacher.others_with_calls
    )
    compared = spread(whole, COMPARED_RUNS)
    for fold, weights in tests:
        pupil, known = Pupil(weights), Examples.joined([one.examples for one in fold.learned_from])
        for lesson in fold.tested_on:
            found = HeldOut(lesson.name, predictions(pupil, known, lesson.examples))
            if lesson.swarm and lesson.name in compared:
                trials = [_simulate(lesson, Distilled.of(weights), n) for n in range(TRIALS)]
                found = found._replace(real=lesson.swarm.course, distilled=trials)
            yield found


def _simulate(lesson: Lesson, distilled: Distilled, trial: int) -> Course:
    """The pupil's swarm, with the real one's agents and start, and luck of its own."""
    assert lesson.swarm is not None
    config = lesson.teacher.replaced_by(distilled).ending_at(lesson.swarm.course.steps)
    model = SwarmModel.from_config(config)
    model.space.agent_positions[:] = lesson.swarm.positions
    model.cooperating = lesson.swarm.cooperating.copy()
    model.roster.seed = derive_seed(model.roster.seed, "fidelity", trial)
    model.run_model()
    table = tidy(model.datacollector.get_agent_vars_dataframe())
    table.loc[table["step"] == 0, "strategy"] = np.where(lesson.swarm.cooperating, "C", "D")
    taught = table["personality"].isin([each.name for each in lesson.teacher.personalities])
    return course_of(table.assign(taught=taught))
