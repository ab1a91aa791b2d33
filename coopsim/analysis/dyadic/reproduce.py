"""`coopsim reproduce`: the dyadic paper's tables and figures, from its published results."""

from collections.abc import Iterator
from pathlib import Path

from coopsim.analysis.dyadic.comparison import compare
from coopsim.analysis.dyadic.phenotypes import mixture_matrix
from coopsim.analysis.dyadic.published import COMMIT
from coopsim.analysis.dyadic.sections import published
from coopsim.analysis.dyadic.sections.phenotypes import mixtures
from coopsim.analysis.dyadic.sources import MatrixSource
from coopsim.analysis.report.page import Content, Page, Section
from coopsim.analysis.report.writing import write_page
from coopsim.games.dyadic import PHENOTYPE_SHARES


def reproduce(out: Path) -> Path:
    """Write the page and its files into `out`, and return the page's path.

    Unlike a report, it has no use without its data: a missing file raises `DataUnavailable`.
    """
    headline = published.headline_matrices()
    parts = {
        "Humans, models and Nash": published.table_2(headline),
        "Prompting stages": published.stages(headline),
        "Temperature": published.temperatures(headline),
        "Phenotypes": published.phenotypes(headline),
        "Payoff saliency": published.saliency(headline),
        "The extended grid": published.extended(),
        "The verifier": published.bypass(),
        "Phenotype mixtures (not in the paper)": _mixtures(headline),
    }
    lead = (
        "This page re-analyses published results, and runs no model. The data is that of Palatsi, "
        "Martin-Gutierrez, Cardenal and Pellert (arXiv:2511.04500), from "
        f"github.com/maxpel/llmgames at commit {COMMIT[:7]}; its human matrix is from "
        "Poncela-Casasnovas et al. (2016). Tables and figures keep the paper's numbering."
    )
    sections = [Section(title, list(blocks)) for title, blocks in parts.items()]
    return write_page(Page("The dyadic games, re-analysed", sections, lead), Path(out))


def _mixtures(headline: published.Matrices) -> Iterator[Content]:
    yield from mixtures([MatrixSource(name, matrix) for name, matrix in headline.items()])
    fit = compare(mixture_matrix(PHENOTYPE_SHARES), headline["human"])
    shares = ", ".join(f"{share:.0%} {name}" for name, share in PHENOTYPE_SHARES.items())
    yield (
        f"The shares that Poncela-Casasnovas et al. found ({shares}) give r = {fit['r']:.3f} and "
        f"an MSD of {fit['msd']:.4f} with humans, also in-sample."
    )
