<template>
  <div>
    <h2>One-shot dyadic games</h2>
    <p>Each square is one game. In every round, two strangers meet there, and each cooperates or defects without seeing the
      other. The brighter the square, the more often they have cooperated.</p>
    <p>Dashed lines, at T = R and S = P, part four kinds of game:</p>
    <div class="quadrants">
      <span>Harmony game</span><span>Snowdrift</span><span>Stag hunt</span><span>Prisoner’s dilemma</span>
    </div>
    <p class="invitation"><b>Click a game</b> to see its payoffs and every answer.</p>
    <h3>The comparison</h3>
    <p><b>r</b> is the correlation between two maps, and <b>MSD</b> their mean squared difference. After a few rounds both still
      hold much sampling noise.</p>
    <p class="hint">After Palatsi et al. The humans are those of Poncela-Casasnovas et al. (2016).</p>
  </div>
</template>

<script>
module.exports = { props: ["live"] };
</script>
