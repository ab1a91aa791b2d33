"""What the two papers report, to be shown beside our results and labelled as theirs."""

from collections.abc import Mapping
from typing import Any

SWARM_MODEL = "Gemini 2.0 Flash"
_SWARM_SETTINGS = {
    "n_agents": 100,
    "steps": 500,
    "width": 500,
    "radius": 50,
    "max_speed": 20,
    "mutation": 0.03,
    "payoffs": {"R": 1, "S": -2, "T": 2, "P": -1},
}
SWARM_MEASURES = (
    "cooperation_rate",
    "cooperation_volatility",
    "mean_neighbors",
    "neighbors_volatility",
)
# Hishiki et al., Tables 1 and 2. (personality, memory length): the measures above
SWARM_TABLES = {
    ("big-five", 0): (0.899, 0.0454, 17.6, 6.41),
    ("big-five", 1): (0.260, 0.108, 3.75, 1.80),
    ("big-five", 2): (0.139, 0.102, 2.65, 1.38),
    ("big-five", 3): (0.0776, 0.0462, 2.48, 0.387),
    ("unspecified", 0): (0.962, 0.0292, 15.8, 8.27),
    ("unspecified", 1): (0.834, 0.0717, 7.12, 1.24),
    ("unspecified", 2): (0.750, 0.0821, 7.58, 1.46),
    ("unspecified", 3): (0.509, 0.0963, 7.12, 0.996),
}
# Table 3
SWARM_SENTIMENT = {
    ("big-five", 0): {"full": 0.60, "early": 0.49},
    ("big-five", 1): {"full": 0.06, "early": 0.24},
    ("big-five", 2): {"full": -0.02, "early": 0.21},
    ("big-five", 3): {"full": -0.24, "early": -0.09},
}
# The cells of Figure 4 that section 3.3 quotes.
SWARM_TRAITS = {
    ("big-five", 1): {
        ("agreeableness", "cooperation_rate"): 0.55,
        ("agreeableness", "mean_neighbors"): 0.21,
        ("agreeableness", "distance_moved"): -0.22,
        ("extraversion", "distance_moved"): 0.58,
        ("neuroticism", "cooperation_rate"): -0.23,
    }
}
SWARM_HEADINGS = {"C": 60, "D": 180}

# Palatsi et al. as printed, so that each value keeps its precision.
# Table 2. (source, reference): MSD with its interval, then r with its interval
DYADIC_TABLE = {
    ("llama", "human"): ("0.020 0.015 0.025", "0.84 0.78 0.89"),
    ("llama", "nash"): ("0.104 0.083 0.125", "0.69 0.59 0.77"),
    ("qwen", "human"): ("0.068 0.053 0.083", "0.77 0.68 0.83"),
    ("qwen", "nash"): ("0.033 0.025 0.041", "0.93 0.91 0.95"),
    ("mistral", "human"): ("0.063 0.052 0.074", "0.67 0.56 0.76"),
    ("mistral", "nash"): ("0.168 0.134 0.202", "0.60 0.47 0.70"),
    ("nash", "human"): ("0.095 0.078 0.111", "0.78 0.70 0.84"),
}
# The numbers in its text. quantity: {source: value}
DYADIC_TEXT = {
    "mean cooperation": {
        "human": "0.487",
        "llama": "0.492",
        "qwen": "0.577",
        "mistral": "0.682",
        "nash": "0.500",
    },
    "W1 to human": {"llama": "0.055", "mistral": "0.195"},
    "W1 to nash": {"qwen": "0.105", "mistral": "0.297"},
    "r with envious": {"human": "0.86", "llama": "0.78"},
    "r with optimist": {"qwen": "0.61"},
    "highest r, R": {"llama": "0.6"},
    "lowest r, T": {"llama": "-0.6"},
    "mean r, S": {"llama": "-0.3"},
    "mean r, P": {"llama": "0.03"},
    "mean bypass rate": {"llama": "0.112", "qwen": "0.043", "mistral": "0.493"},
    "median bypass rate": {"llama": "0.10", "qwen": "0.00", "mistral": "0.50"},
    "highest bypass rate": {"llama": "0.55", "qwen": "0.40", "mistral": "0.90"},
    "r of bypass with S": {"llama": "0.45", "qwen": "0.32", "mistral": "0.40"},
    "r of bypass with T": {"llama": "0.08", "qwen": "0.11", "mistral": "0.24"},
}


def swarm_setting(config: Mapping[str, Any]) -> tuple[str, int] | None:
    """The paper's (personality, memory length), if the run has the paper's other settings."""
    present = [name for name, share in config["population"].items() if share]
    llm = config.get("llm")
    same = all(config.get(key) == value for key, value in _SWARM_SETTINGS.items())
    if not same or len(present) != 1 or (llm and llm["temperature"] != 0.7):
        return None
    setting = (present[0], config["memory_length"])
    return setting if setting in SWARM_TABLES else None
