"""Analyses: plain functions over tables, for our runs, published data and a user's own alike."""

from coopsim.analysis.comparison import compare, comparison_table, sampling_noise
from coopsim.analysis.cooperation_data import read_cooperation
from coopsim.analysis.matrices import cooperation_matrix, game_rates, rule_matrix
from coopsim.analysis.nash import nash_matrix
from coopsim.analysis.page import NotApplicable
from coopsim.analysis.phenotypes import fit_mixture, nearest_phenotype, phenotype_scores
from coopsim.analysis.published import DataUnavailable, human_matrix
from coopsim.analysis.sentiment import memory_sentences, trial_sentiment
from coopsim.analysis.sentiment_model import SentimentScorer
from coopsim.analysis.swarm import clusters, drift, heading_counts, swarm_class, swarm_summary
from coopsim.analysis.traits import agent_traits, swarm_behaviour, trait_correlations

__all__ = [
    "DataUnavailable",
    "NotApplicable",
    "SentimentScorer",
    "agent_traits",
    "clusters",
    "compare",
    "comparison_table",
    "cooperation_matrix",
    "drift",
    "fit_mixture",
    "game_rates",
    "heading_counts",
    "human_matrix",
    "memory_sentences",
    "nash_matrix",
    "nearest_phenotype",
    "phenotype_scores",
    "read_cooperation",
    "rule_matrix",
    "sampling_noise",
    "swarm_behaviour",
    "swarm_class",
    "swarm_summary",
    "trait_correlations",
    "trial_sentiment",
]
