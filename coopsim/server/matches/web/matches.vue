<template>
  <div class="stage matches" :class="stage.panels[1] ? 'pair' : 'single'">
    <section v-for="(panel, index) in stage.panels" :key="index" class="card panel">
      <coop-caption :stage="stage" :index="index" :names="names"></coop-caption>
      <div class="payoff-table">
        <table :style="{ '--names': panel.names.length }">
          <caption>What the row earns a round against the column</caption>
          <tr><td></td><th v-for="name in panel.names" :key="name" scope="col">{{ name }}</th><th scope="col">mean</th></tr>
          <tr v-for="row in panel.rows" :key="row.name">
            <th scope="row">{{ row.name }}</th>
            <td v-for="(cell, i) in row.cells" :key="i">
              <button :disabled="!cell.match" :class="{ dark: cell.dark }" :style="{ background: cell.color }"
                :aria-label="`${row.name} against ${panel.names[i]}: ${cell.value}`"
                @click="$emit('tell', { do: 'select', panel: index, item: cell.match })">{{ cell.value }}</button>
            </td>
            <td class="mean">{{ row.mean }}</td>
          </tr>
        </table>
      </div>
      <coop-stats :stats="panel.stats"></coop-stats>
    </section>
    <coop-chart v-for="chart in stage.charts" :key="chart.title" :chart="chart"
      :step="transport.step" :last="transport.last" :final="transport.final" unit="round"></coop-chart>
  </div>
</template>

<script>
module.exports = { props: ["stage", "names", "inspector", "transport"] };
</script>
