<template>
  <div>
    <h2>One-shot dyadic games</h2>
    <p>Each square is one game. In every round, two strangers meet there, and each cooperates or defects without seeing the
      other. The brighter the square, the more often they have cooperated.</p>
    <p>Two cooperators earn R each, and two defectors P. If only one cooperates, it earns S and the defector earns T.
      Where R is above P, dashed lines at T = R and S = P separate four kinds of game:</p>
    <div class="quadrants">
      <span>Harmony game</span><span>Snowdrift</span><span>Stag hunt</span><span>Prisoner’s dilemma</span>
    </div>
    <p class="invitation"><b>Click a game</b> to see its payoffs and every answer.
      The arrow keys do the same, once you have clicked or tabbed to the map.</p>
    <h3>The comparison</h3>
    <p><b>r</b> is the correlation between two maps, and <b>MSD</b> their mean squared difference. After a few rounds both still
      hold much sampling noise.</p>
    <h3>Words on this page</h3>
    <p><b>Nash</b> is what game theory expects of players who care only for their own payoff: a way to play in which
      nobody gains by being the only one to change. If a game has several, the map shows the one that a population
      would reach if half of it began by cooperating.</p>
    <p><b>Phenotypes</b> are five types of player that were found among people. The optimist cooperates if R is above T, and the
      pessimist if S is above P. The envious type cooperates if S is at least T. The trustful type always cooperates, and
      the undefined type tosses a coin.</p>
    <p><b>unspecified</b> is a player with no personality. A language model is told nothing about who it is. Without a
      language model, each such player is one of the phenotypes, in the shares found among people.</p>
    <p><b>The verifier</b> is a second call to a language model, which checks an answer for mistakes of logic or arithmetic. After a
      rejected answer the player is asked again. After several failed attempts the check is skipped. A choice that is
      then accepted has <b>bypassed</b> the verifier.</p>
    <p>A decision is <b>unresolved</b> if no attempt gave a choice. It is left out, and its game gets an orange corner.</p>
    <p class="hint">After Palatsi et al. The humans are those of Poncela-Casasnovas et al. (2016).</p>
  </div>
</template>

<script>
module.exports = { props: ["live"] };
</script>
