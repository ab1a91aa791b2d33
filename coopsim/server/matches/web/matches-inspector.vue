<template>
  <div class="inspector match">
    <button class="close" aria-label="Close the inspector" @click="select(null)">×</button>
    <h2><span v-if="side" class="side" :class="side">{{ side }}</span>Match {{ item.id }} <small>{{ item.game }}</small></h2>
    <p class="siblings">
      <button :disabled="!item.previous" aria-label="The previous match" @click="select(item.previous)">‹</button>
      {{ item.place }}
      <button :disabled="!item.next" aria-label="The next match" @click="select(item.next)">›</button>
    </p>
    <table class="moves">
      <tr>
        <th>Round</th>
        <th v-for="(player, i) in item.players" :key="i">
          {{ player.name }}
          <small>Agent {{ player.id }}, score {{ player.score }}</small>
          <small>{{ player.payoffs }}</small>
          <small v-if="player.label">{{ player.label }} meant cooperating</small>
        </th>
      </tr>
      <tbody v-for="round in item.rounds" :key="round.round">
        <tr>
          <td>
            <button v-if="round.has_calls" :aria-expanded="!!round.calls" title="Show the exact prompts"
              @click="$emit('tell', { do: 'open_answer', repetition: round.round })">{{ round.round }}</button>
            <template v-else>{{ round.round }}</template>
          </td>
          <td v-for="(move, i) in round.sides" :key="i">
            <i class="mark" :class="move.chose"></i>{{ choices[move.chose] }}<span v-if="move.flipped" class="hint"> by a slip</span>,
            {{ move.payoff }}
            <p v-if="move.message"><b>Said</b> {{ move.message }}</p>
            <p v-if="move.reasoning" class="hint">{{ move.reasoning }}</p>
          </td>
        </tr>
        <tr v-if="round.calls">
          <td colspan="3">
            <coop-call v-for="(call, i) in round.calls" :key="i" :call="call" :titled="true"></coop-call>
            <p v-if="round.no_calls" class="notice caution">{{ round.no_calls }}</p>
            <p v-else-if="!round.calls.length" class="hint">No call of its own: another match had the very same prompt.</p>
          </td>
        </tr>
      </tbody>
    </table>
    <p v-if="item.hidden" class="hint">Go back in time to see the {{ item.hidden }} rounds before these.</p>
  </div>
</template>

<script>
module.exports = {
  props: ["item", "side"],
  data: () => ({ choices: { C: "Cooperated", D: "Defected", U: "Unresolved" } }),
  methods: {
    select(item) {
      this.$emit("tell", { do: "select", panel: this.item.panel, item });
    },
  },
};
</script>
