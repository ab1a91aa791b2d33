"""What Palatsi et al. report, to be shown beside our results and labelled as theirs."""

# Palatsi et al. as printed, so that each value keeps its precision.
# Table 2. (source, reference): MSD with its interval, then r with its interval
TABLE = {
    ("llama", "human"): ("0.020 0.015 0.025", "0.84 0.78 0.89"),
    ("llama", "nash"): ("0.104 0.083 0.125", "0.69 0.59 0.77"),
    ("qwen", "human"): ("0.068 0.053 0.083", "0.77 0.68 0.83"),
    ("qwen", "nash"): ("0.033 0.025 0.041", "0.93 0.91 0.95"),
    ("mistral", "human"): ("0.063 0.052 0.074", "0.67 0.56 0.76"),
    ("mistral", "nash"): ("0.168 0.134 0.202", "0.60 0.47 0.70"),
    ("nash", "human"): ("0.095 0.078 0.111", "0.78 0.70 0.84"),
}
# The numbers in its text. quantity: {source: value}
TEXT = {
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
