"""The one-shot games, in a methods paragraph."""

from coopsim.analysis.report.methods import MethodsText, describe_llm, either, values_of

_STAGES = {
    "simple": "answered with a letter",
    "double": "explained its choice, and a judge extracted the letter",
    "multi": "followed reasoning steps, and a judge extracted the letter",
    "verified": "followed reasoning steps, and a judge verified them and extracted the letter",
}


class DyadicMethods(MethodsText):
    def design(self) -> str:
        of = values_of(self.configs)
        grids = either(
            f"{len(S) * len(T)} games (S {min(S):g} to {max(S):g}, T {min(T):g} to {max(T):g})"
            for S, T in ((config["games"]["S"], config["games"]["T"]) for config in self.configs)
        )
        return (
            f"Following Palatsi et al. (arXiv:2511.04500), anonymous pairs played {grids} as "
            f"one-shot games, with R = {of('payoffs', 'R')} and P = {of('payoffs', 'P')}, and "
            f"{of('repetitions')} decisions a game."
        )

    def decisions(self) -> str:
        of = values_of(self.configs)
        text = f" The letter that meant cooperation was {of('labels')} within each game."
        if any(config["exact"] for config in self.configs):
            text += " With exact set, the probabilities of A and B were read in place of sampling."
        if sampled := [config for config in self.configs if not config["exact"]]:
            stages = dict.fromkeys(config["stage"] for config in sampled)
            text += "".join(
                f" At the {stage} stage the player {_STAGES[stage]}." for stage in stages
            )
            if judged := [config for config in sampled if config["stage"] != "simple"]:
                text += f" The judge was {describe_llm(judged, 'judge')}."
            if verified := [config for config in sampled if config["stage"] == "verified"]:
                limit = values_of(verified)("bypass_after")
                text += f" After {limit} failed attempts a decision skipped the verifier."
            text += (
                f" After {values_of(sampled)('max_attempts')} attempts it was recorded as missing."
            )
        return text
