"""When two configs are the same experiment."""

from typing import Any

from coopsim.configs.models.shared import DyadicConfig, RunConfig
from coopsim.errors import one_line

# These change how a model is reached and paid for, never what it is asked.
_OPERATIONAL_KEYS = {
    *("base_url", "api_key_env", "concurrency", "requests_per_minute"),
    *("timeout", "retries", "retry_wait", "price"),
}
_PLACEMENT_OPTIONS = {
    *("device", "batch_size", "gpu_memory_utilization", "max_model_len", "max_num_seqs"),
    *("tensor_parallel_size", "enforce_eager"),
}
_PROMPTING_KEYS = {"llm", "prompts", "judge", "stage", "labels", "bypass_after", "max_attempts"}


def without_operational_keys(llm: dict[str, Any]) -> dict[str, Any]:
    options = {key: value for key, value in llm["options"].items() if key not in _PLACEMENT_OPTIONS}
    return {k: v for k, v in llm.items() if k not in _OPERATIONAL_KEYS} | {"options": options}


def experiment(config: RunConfig) -> dict[str, Any]:
    """The settings that shape the run's results."""
    idle = {"budget", "max_invalid_share"}
    if not config.roles:
        idle |= _PROMPTING_KEYS
    if "extractor" not in config.roles:
        idle.add("judge")
    if "verifier" not in config.roles:
        idle.add("bypass_after")
    settings = config.model_dump(mode="json", exclude=idle)
    for block in ("llm", "judge"):
        if block in settings:
            settings[block] = without_operational_keys(settings[block])
    if isinstance(config, DyadicConfig) and config.exact and config.roles:
        del settings["max_attempts"], settings["llm"]["max_tokens"], settings["llm"]["structured"]
    for personality in settings["personalities"].values():
        del personality["description"]
    settings.get("prompts", {}).pop("name", None)
    return settings


def difference(before: Any, now: Any, keys: tuple[str, ...] = ()) -> str | None:
    """The first way in which two sets of settings differ, in words."""
    if before == now:
        return None
    if isinstance(before, dict) and isinstance(now, dict) and keys != ("population",):
        for key in {**before, **now}:
            if found := difference(before.get(key), now.get(key), (*keys, key)):
                return found
        return None
    old, new = ("absent" if value is None else str(value) for value in (before, now))
    if None not in (before, now) and max(len(old), len(new)) > 80:
        return f"{'.'.join(keys)} has changed"
    return f"{'.'.join(keys)} was {one_line(old, 80)} and is now {one_line(new, 80)}"
