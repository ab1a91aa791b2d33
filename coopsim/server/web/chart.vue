<template>
  <figure class="card chart">
    <figcaption>
      {{ chart.title }}
      <span v-if="chart.lines[1]"><span class="side A">A</span><span class="side B">B</span></span>
    </figcaption>
    <div class="ticks y"><span>{{ chart.top }}</span><span>{{ chart.top / 2 }}</span><span>0</span></div>
    <svg viewBox="0 0 1000 100" preserveAspectRatio="none">
      <path class="grid" d="M0 0H1000M0 50H1000M0 100H1000"></path>
      <polyline v-for="(line, side) in chart.lines" :key="side" :class="'AB'[side]" :points="points(line)"></polyline>
      <polyline v-for="(line, side) in chart.lines" :key="'now' + side" class="dot" :class="'AB'[side]"
        :points="dot(line)"></polyline>
      <path class="now" :d="`M${(1000 * step) / span} 0v100`"></path>
    </svg>
    <div class="ticks x"><span>0</span><span>step {{ span }}</span></div>
  </figure>
</template>

<script>
module.exports = {
  props: ["chart", "step", "last", "final"],
  computed: {
    // The axis doubles as the run grows, so that its first steps are not a speck.
    span() {
      const doubled = 25 * 2 ** Math.max(0, Math.ceil(Math.log2(this.last / 25)));
      return Math.max(1, Math.min(this.final, doubled));
    },
  },
  methods: {
    point(value, i) {
      const x = (1000 * i * this.chart.every) / this.span;
      return `${x.toFixed(1)},${(100 - (100 * value) / this.chart.top).toFixed(1)}`;
    },
    points(line) {
      return line.map(this.point).join(" ");
    },
    dot(line) {
      const i = Math.min(Math.round(this.step / this.chart.every), line.length - 1);
      return `${this.point(line[i], i)} `.repeat(2);
    },
  },
};
</script>
