"""The order of a report: diagnostics, then results, then methods."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from coopsim.analysis.report.chapter import Chapter
from coopsim.analysis.report.conditions import Condition
from coopsim.analysis.report.methods import methods
from coopsim.analysis.report.page import Page, section
from coopsim.analysis.report.provenance import provenance, unfinished_runs
from coopsim.analysis.report.sweep import sweep


@dataclass
class Subject:
    """Everything that one report covers."""

    titles: list[str] = field(default_factory=list)
    studies: list[list[Condition]] = field(default_factory=list)  # one for each run or sweep
    left_out: list[dict[str, Any]] = field(default_factory=list)  # run, status, message
    notes: list[str] = field(default_factory=list)

    def conditions(self, model: str | None = None) -> list[Condition]:
        """Those with something to analyse."""
        return [
            condition
            for study in self.studies
            for condition in study
            if condition.trials and model in (None, condition.config["model"])
        ]


def build_page(subject: Subject, chapters: Sequence[Chapter]) -> Page:
    sections = [
        section(
            "Diagnostics",
            unfinished_runs(subject.left_out),
            provenance(subject.conditions()),
            subject.notes,
            *(check for chapter in chapters for check in chapter.checks()),
        )
    ]
    for study in subject.studies:
        if len(study) > 1:
            title = "Sweep" if len(subject.studies) == 1 else f"Sweep: {study[0].study}"
            sections.append(section(title, sweep(study)))
    for chapter in chapters:
        sections += chapter.sections()
    analysed = ([condition for condition in study if condition.trials] for study in subject.studies)
    credits = (chapter.credits() for chapter in chapters)
    sections.append(section("Methods", *map(methods, filter(None, analysed)), *credits))
    return Page(", ".join(subject.titles[:4]) + (", …" if subject.titles[4:] else ""), sections)
