"""A methods paragraph, from what the manifests record."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from coopsim.analysis.report.conditions import Condition
from coopsim.analysis.report.page import Content, listing

_STAGES = {
    "simple": "answered with a letter",
    "double": "explained its choice, and a judge extracted the letter",
    "multi": "followed reasoning steps, and a judge extracted the letter",
    "verified": "followed reasoning steps, and a judge verified them and extracted the letter",
}
StoredConfig = Mapping[str, Any]


def methods(conditions: Sequence[Condition]) -> Iterator[Content]:
    """A paragraph for one run or sweep. A setting that varies is given with all its values."""
    swarm = conditions[0].config["model"] == "swarm"
    parts = [
        (_swarm if swarm else _dyadic)([condition.config for condition in conditions]),
        _population(conditions),
        _language_models([condition for condition in conditions if condition.prompted]),
        _record(conditions),
    ]
    yield f"{conditions[0].study}. " + " ".join(filter(None, parts))


def either(values: Iterable[Any]) -> str:
    texts = list(dict.fromkeys(f"{v:.12g}" if isinstance(v, float) else str(v) for v in values))
    if len(texts) > 12:
        return f"one of {len(texts)} values ({texts[0]}, …, {texts[-1]})"
    return " or ".join(filter(None, [", ".join(texts[:-1]), texts[-1]]))


def values_of(configs: Sequence[StoredConfig]) -> Callable[..., str]:
    return lambda key, inner=None: either(c[key][inner] if inner else c[key] for c in configs)


def _swarm(configs: Sequence[StoredConfig]) -> str:
    of = values_of(configs)
    payoffs = "; ".join(f"{name} = {of('payoffs', name)}" for name in "TRPS")
    return (
        f"We simulated the Social Particle Swarm of Hishiki, Arita and Suzuki with "
        f"{of('n_agents')} agents for {of('steps')} steps on a torus of width {of('width')}. In "
        f"each step all agents chose a strategy and a move of at most {of('max_speed')}; each "
        f"strategy then flipped with probability {of('mutation')}, and agents played everyone "
        f"within radius {of('radius')} "
        f"({payoffs}), with payoffs divided by one plus the distance. The memory length was "
        f"{of('memory_length')} per opponent."
    )


def _dyadic(configs: Sequence[StoredConfig]) -> str:
    of = values_of(configs)
    grids = either(
        f"{len(S) * len(T)} games (S {min(S):g} to {max(S):g}, T {min(T):g} to {max(T):g})"
        for S, T in ((config["games"]["S"], config["games"]["T"]) for config in configs)
    )
    return (
        f"Following Palatsi et al. (arXiv:2511.04500), anonymous pairs played {grids} as one-shot "
        f"games, with R = {of('payoffs', 'R')} and P = {of('payoffs', 'P')}, and "
        f"{of('repetitions')} decisions a game."
    )


def _population(conditions: Sequence[Condition]) -> str:
    counts = (condition.first.run.manifest["population"] for condition in conditions)
    people = either(" with ".join(f"{n} {name}" for name, n in c.items() if n) for c in counts)
    deciders = either(condition.decided_by for condition in conditions)
    return f"The population was {people}." + (
        f" Decisions came from: {deciders}." if deciders else ""
    )


def _language_models(conditions: Sequence[Condition]) -> str:
    if not conditions:
        return ""
    configs = [condition.config for condition in conditions]
    pack = either(config["prompts"].get("name", "custom") for config in configs)
    text = f"The player was {describe_llm(configs, 'llm')}, with the prompt pack {pack}."
    if configs[0]["model"] == "swarm":
        return text + " After an unreadable reply, an agent stayed in place and cooperated."
    text += (
        f" The letter that meant cooperation was {values_of(configs)('labels')} within each game."
    )
    if any(config["exact"] for config in configs):
        text += " With exact set, the probabilities of A and B were read in place of sampling."
    if sampled := [config for config in configs if not config["exact"]]:
        stages = dict.fromkeys(config["stage"] for config in sampled)
        text += "".join(f" At the {stage} stage the player {_STAGES[stage]}." for stage in stages)
        if judged := [config for config in sampled if config["stage"] != "simple"]:
            text += f" The judge was {describe_llm(judged, 'judge')}."
        if verified := [config for config in sampled if config["stage"] == "verified"]:
            limit = values_of(verified)("bypass_after")
            text += f" After {limit} failed attempts a decision skipped the verifier."
        text += f" After {values_of(sampled)('max_attempts')} attempts it was recorded as missing."
    return text


def describe_llm(configs: Sequence[StoredConfig], role: str) -> str:
    of = values_of(configs)
    names = either(
        "a scripted test backend"
        if llm["backend"] == "scripted"
        else f"{llm['model']} ({llm['backend']} backend)"
        for llm in (config[role] for config in configs)
    )
    temperature, tokens = of(role, "temperature"), of(role, "max_tokens")
    return f"{names}, at temperature {temperature} with at most {tokens} tokens"


def _record(conditions: Sequence[Condition]) -> str:
    manifests = [t.run.manifest for condition in conditions for t in condition.trials.values()]
    trials = either(len(condition.trials) for condition in conditions)
    seeds = either(condition.first.run.config["seed"] for condition in conditions)
    text = f"The seed was {seeds}."
    if len(manifests) > 1:
        text = (
            f"We analysed {len(manifests):,} runs, {trials} for each condition. The first trial's "
            f"seed was {seeds}; summary.csv lists them all."
        )
    usages = [manifest.get("usage") or {} for manifest in manifests]
    if calls := sum(usage.get("calls", 0) for usage in usages):
        answered: Counter[str] = Counter()
        for manifest in manifests:
            for models in manifest["models_answered"].values():
                answered.update(models)
        sent, received = (sum(u[f"{kind}_tokens"] for u in usages) for kind in ("input", "output"))
        costs = [usage["usd"] for usage in usages if usage.get("calls")]
        cost = "" if None in costs else f", at an estimated {sum(costs):,.2f} US dollars"
        text += (
            f" This took {calls:,} calls, with {sent:,} input and {received:,} output "
            f"tokens{cost}; they were answered by {listing(answered)}."
        )
    packages = dict.fromkeys(name for manifest in manifests for name in manifest["versions"])
    versions = (
        f"{name} {either(m['versions'][name] for m in manifests if name in m['versions'])}"
        for name in packages
    )
    return f"{text} Installed software: {', '.join(versions)}."
