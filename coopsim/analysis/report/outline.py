"""The order of a report: diagnostics, then results, then methods."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from coopsim.analysis.dyadic.published import COMMIT
from coopsim.analysis.dyadic.sections import matrices as dyadic
from coopsim.analysis.dyadic.sections import phenotypes
from coopsim.analysis.report import provenance as diagnostics
from coopsim.analysis.report.conditions import Condition, MatrixSource, pooled_source
from coopsim.analysis.report.methods import methods
from coopsim.analysis.report.page import Page, Section, section
from coopsim.analysis.report.personalities import personalities
from coopsim.analysis.report.sweep import sweep
from coopsim.analysis.swarm.sections import dynamics as swarm
from coopsim.analysis.swarm.sections.sentiment import sentiment
from coopsim.analysis.swarm.sentiment import Scorer

HUMAN = "human"


@dataclass
class Subject:
    """Everything that one report covers."""

    titles: list[str] = field(default_factory=list)
    studies: list[list[Condition]] = field(default_factory=list)  # one for each run or sweep
    files: list[MatrixSource] = field(default_factory=list)
    references: list[MatrixSource] = field(default_factory=list)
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


def build_page(subject: Subject, score: Scorer, sentiment_sample: int | None) -> Page:
    swarms, dyads = subject.conditions("swarm"), subject.conditions("dyadic")
    sources = [*map(pooled_source, dyads), *subject.files]
    sections = [
        section(
            "Diagnostics",
            diagnostics.unfinished_runs(subject.left_out),
            diagnostics.provenance(subject.conditions()),
            diagnostics.file_notes([*subject.files, *subject.references]),
            subject.notes,
            diagnostics.dyadic_checks(sources) if sources else (),
            diagnostics.swarm_checks(swarms) if swarms else (),
        )
    ]
    for study in subject.studies:
        if len(study) > 1:
            title = "Sweep" if len(subject.studies) == 1 else f"Sweep: {study[0].study}"
            sections.append(section(title, sweep(study)))
    if sources:
        sections += _dyadic_sections(sources, subject.references, dyads)
    if swarms:
        sections += [
            section(
                "Swarm dynamics",
                swarm.means(swarms),
                swarm.pictures(swarms),
                swarm.cluster_sizes(swarms),
                swarm.headings(swarms),
            ),
            section("Personalities in the swarm", personalities(swarms)),
            section("Sentiment of memories", sentiment(swarms, score, sentiment_sample)),
        ]
    analysed = ([condition for condition in study if condition.trials] for study in subject.studies)
    credit = (
        "The human matrix is from Poncela-Casasnovas et al. (2016), as published by Palatsi et al. "
        f"at github.com/maxpel/llmgames, commit {COMMIT[:7]}."
    )
    credits = [credit for one in subject.references if one.name == HUMAN and sources]
    sections.append(section("Methods", *map(methods, filter(None, analysed)), credits))
    return Page(", ".join(subject.titles[:4]) + (", …" if subject.titles[4:] else ""), sections)


def _dyadic_sections(
    sources: Sequence[MatrixSource],
    references: Sequence[MatrixSource],
    conditions: Sequence[Condition],
) -> list[Section]:
    return [
        section("Cooperation matrices", dyadic.matrices(sources, references)),
        section("Comparison", dyadic.comparison(sources, references)),
        section(
            "Phenotypes",
            phenotypes.scores([*sources, *references]),
            phenotypes.similarity_map(dyadic.with_benchmarks(sources, references)),
            phenotypes.mixtures([*sources, *references]),
        ),
        section("Verifier", dyadic.bypass(conditions)),
        section("Personalities in the games", personalities(conditions)),
    ]
