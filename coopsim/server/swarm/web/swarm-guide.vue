<template>
  <div>
    <h2>Social Particle Swarm</h2>
    <p>Agents move on a square whose edges wrap around. At each step, every agent chooses a strategy and a move,
      and then plays the prisoner’s dilemma with each neighbour. The closer the neighbour, the more the game counts.</p>
    <ul>
      <li><i class="mark C"></i>A blue circle cooperates.</li>
      <li><i class="mark D"></i>A red triangle defects.</li>
      <li><i class="mark line"></i>Its line points the way it last moved.</li>
    </ul>
    <p class="invitation"><b>Click an agent</b> to see its personality, neighbours, memories and reasoning.
      The arrow keys do the same, once you have clicked or tabbed to the picture.</p>
    <button @click="$emit('tell', { do: 'select', item: 1 })">Show agent 1</button>
    <p class="hint">Whatever you colour by, a circle still cooperates and a triangle still defects. An agent’s score is the sum of its payoffs.</p>
    <template v-if="live">
      <h3>Try this</h3>
      <p>Play with <b>memory_length</b> 1, then with 3. Can clusters of cooperators survive agents who hold a grudge?</p>
    </template>
    <p class="hint">After Hishiki, Arita and Suzuki.</p>
  </div>
</template>

<script>
module.exports = { props: ["live"] };
</script>
