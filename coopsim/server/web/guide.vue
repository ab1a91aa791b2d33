<template>
  <div class="guide">
    <template v-if="kind === 'swarm'">
      <h2>Social Particle Swarm</h2>
      <p>Agents move on a square whose edges wrap around. At each step, every agent chooses a strategy and a move,
        and then plays the prisoner’s dilemma with each neighbour. The closer the neighbour, the more the game counts.</p>
      <ul>
        <li><i class="mark C"></i>A blue circle cooperates.</li>
        <li><i class="mark D"></i>A red triangle defects.</li>
        <li><i class="mark line"></i>Its line points the way it last moved.</li>
      </ul>
      <p class="invitation"><b>Click an agent</b> to see its personality, neighbours, memories and reasoning.</p>
      <button @click="$emit('tell', { do: 'select', item: 1 })">Show agent 1</button>
      <template v-if="live">
        <h3>Try this</h3>
        <p>Play with <b>memory_length</b> 1, then with 3. Can clusters of cooperators survive agents who hold a grudge?</p>
      </template>
      <p class="hint">After Hishiki, Arita and Suzuki.</p>
    </template>
    <template v-else>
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
    </template>
    <template v-if="notes.length">
      <h3>About this run</h3>
      <p v-for="note in notes" :key="note">{{ note }}</p>
    </template>
  </div>
</template>

<script>
module.exports = { props: ["kind", "notes", "live"] };
</script>
