"""A round robin by rules, against the Axelrod library's on the same strategies."""

import time

from coopsim import MatchModel
from coopsim.analysis.matches.rounds import payoff_table

ROUNDS, REPETITIONS = 200, 10
STRATEGIES = {
    "always-cooperate": "Cooperator",
    "always-defect": "Defector",
    "tit-for-tat": "TitForTat",
    "grim": "Grudger",
    "win-stay-lose-shift": "WinStayLoseShift",
    "generous-tit-for-tat": "GTFT",
    "extortionate": "ZDExtort2",
}


def ours(noise: float) -> None:
    population = dict.fromkeys(STRATEGIES, 1)
    model = MatchModel(
        population=population, rounds=ROUNDS, repetitions=REPETITIONS, noise=noise, self_play=True
    )
    model.run_model()
    payoff_table(model.datacollector.get_agent_vars_dataframe())


def theirs(noise: float) -> None:
    import axelrod

    players = [getattr(axelrod, name)() for name in STRATEGIES.values()]
    tournament = axelrod.Tournament(players, turns=ROUNDS, repetitions=REPETITIONS, noise=noise)
    tournament.play(progress_bar=False)


def main() -> None:
    for noise in (0, 0.05):  # without noise, the library plays deterministic pairs only once
        seconds = {}
        for play in (ours, theirs):
            play(noise)  # imports
            start = time.process_time()
            play(noise)
            seconds[play] = time.process_time() - start
        print(
            f"noise {noise}: {seconds[theirs] / seconds[ours]:.1f} times as fast as Axelrod "
            f"(target 1); {seconds[ours]:.2f} against {seconds[theirs]:.2f} processor seconds"
        )


if __name__ == "__main__":
    main()
