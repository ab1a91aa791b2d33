<template>
  <table>
    <tr><th>Agent</th><th v-if="near">Distance, angle</th><th title="Each remembered game: its step, this agent’s strategy, the other’s strategy, and this agent’s payoff">Memory: step, own, theirs, payoff</th></tr>
    <template v-for="(other, row) in others">
      <tr :key="row" @click="$emit('pick', other.id)">
        <td><i v-if="near" class="mark" :class="other.strategy"></i><button class="plain link" :aria-label="'Agent ' + other.id">{{ other.id }}</button></td>
        <td v-if="near">{{ other.distance }}, {{ other.angle }}</td>
        <td>
          <div v-for="(game, i) in other.history" :key="i" class="memory">
            <span>{{ game.step }}</span><b :class="game.own">{{ game.own }}</b><b :class="game.other">{{ game.other }}</b><span>{{ game.payoff }}</span>
          </div>
          <span v-if="!other.history.length" class="hint">no record</span>
        </td>
      </tr>
      <tr v-if="other.impression || other.message" :key="'words' + row" class="words">
        <td colspan="3">
          <p v-if="other.impression"><small>Its note on them</small> {{ other.impression }}</p>
          <p v-if="other.message"><small>Heard from them</small> {{ other.message }}</p>
        </td>
      </tr>
    </template>
  </table>
</template>

<script>
module.exports = { props: ["others", "near"] };
</script>
