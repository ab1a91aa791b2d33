<template>
  <div>
    <h2>Matches</h2>
    <p>Pairs of agents play the same game again and again. In each round, both cooperate or defect without seeing the
      other’s choice. Afterwards they see it, and can answer it in the next round.</p>
    <p>The table shows what each personality has earned against each other one so far. The brighter the cell, the more.</p>
    <p class="invitation"><b>Click a cell</b> to see one of its matches: the moves, messages and reasoning.</p>
    <template v-if="live">
      <h3>Try this</h3>
      <p>Play with <b>noise</b> 0, then with 0.05. Which personalities still cooperate with their own kind after a slip?</p>
    </template>
    <p class="hint">After Axelrod’s tournaments (1980).</p>
  </div>
</template>

<script>
module.exports = { props: ["live"] };
</script>
