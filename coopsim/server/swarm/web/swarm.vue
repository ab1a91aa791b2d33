<template>
  <div class="stage swarm" :class="stage.panels[1] ? 'pair' : 'single'">
    <section v-for="(panel, index) in stage.panels" :key="index" class="card panel">
      <coop-caption :stage="stage" :index="index" :names="names"></coop-caption>
      <coop-torus :panel="panel" :agent="inspector && inspector.panel === index ? inspector : null"
        @pick="$emit('tell', { do: 'select', panel: index, item: $event })"></coop-torus>
      <div class="beside">
        <coop-stats :stats="panel.stats"></coop-stats>
        <label>
          <input type="checkbox" :checked="transport.links"
            @change="$emit('tell', { do: 'show_links', shown: $event.target.checked })"> Neighbour links
        </label>
        <p v-if="panel.remark" class="hint warn">{{ panel.remark }}</p>
      </div>
    </section>
    <coop-chart v-for="chart in stage.charts" :key="chart.title" :chart="chart"
      :step="transport.step" :last="transport.last" :final="transport.final"></coop-chart>
  </div>
</template>

<script>
module.exports = { props: ["stage", "names", "inspector", "transport"] };
</script>
