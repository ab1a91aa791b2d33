"""The swarm, in a methods paragraph."""

from coopsim.analysis.report.methods import MethodsText, describe_decoding, values_of


class SwarmMethods(MethodsText):
    def design(self) -> str:
        of = values_of(self.configs)
        payoffs = "; ".join(f"{name} = {of('payoffs', name)}" for name in "TRPS")
        return (
            f"We simulated the Social Particle Swarm of Hishiki, Arita and Suzuki with "
            f"{of('n_agents')} agents for {of('steps')} steps on a torus of width {of('width')}. "
            f"In each step all agents chose a strategy and a move of at most {of('max_speed')}; "
            f"each strategy then flipped with probability {of('mutation')}, and agents played "
            f"everyone within radius {of('radius')} ({payoffs}), with payoffs divided by one plus "
            f"the distance. The memory length was {of('memory_length')} per opponent."
        )

    def decisions(self) -> str:
        text = describe_decoding(self.configs, "llm", "Each reply", "a JSON schema")
        return text + " After an unreadable reply, an agent stayed in place and cooperated."
