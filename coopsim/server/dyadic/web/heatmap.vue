<template>
  <div class="heatmap">
    <svg :view-box.camel="`${-3 * font} ${-0.3 * font} ${100 + 3.3 * font} ${100 + 2.9 * font}`"
      :font-size="font" preserveAspectRatio="xMidYMin" role="application" :tabindex="small ? null : 0"
      aria-label="The games. The arrow keys go from one to the next." @keydown="walk">
      <rect v-for="(color, game) in map.colors" :key="game" v-bind="cell(game)" class="game"
        :fill="color || '#e6eaee'" :stroke="color || '#fff'" @click="$emit('pick', game)">
        <title>{{ describe(game) }}</title>
      </rect>
      <path v-for="[game] in map.unresolved" :key="'U' + game" class="unresolved" :d="corner(game)"></path>
      <path v-if="map.cross.x !== null" class="cross" :d="`M${map.cross.x * width} 0v100`"></path>
      <path v-if="map.cross.y !== null" class="cross" :d="`M0 ${100 - map.cross.y * height}h100`"></path>
      <template v-if="chosen !== null">
        <rect v-bind="cell(chosen)" class="chosen halo"></rect>
        <rect v-bind="cell(chosen)" class="chosen"></rect>
      </template>
      <text v-for="i in ticks(map.T)" :key="'T' + i" :x="(i + 0.5) * width" :y="100 + 1.15 * font">{{ map.T[i] }}</text>
      <text v-for="i in ticks(map.S)" :key="'S' + i" class="end" :x="-0.3 * font"
        :y="100 - (i + 0.5) * height + 0.35 * font">{{ map.S[i] }}</text>
      <text v-if="prompt" class="prompt" x="50" y="42">{{ prompt }}</text>
      <text x="50" :y="100 + 2.35 * font">{{ small ? "T" : "Temptation, T" }}</text>
      <text transform="rotate(-90)" x="-50" :y="-2.1 * font">{{ small ? "S" : "Sucker’s payoff, S" }}</text>
    </svg>
  </div>
</template>

<script>
// Games are numbered by S and then T, both rising. S rises upwards, as in the paper.
module.exports = {
  props: ["map", "chosen", "small", "halved", "prompt"],
  computed: {
    font() {
      return this.small ? 7 : this.halved ? 4.4 : 3.3;
    },
    unresolved() {
      return new Map(this.map.unresolved);
    },
    width() {
      return 100 / this.map.T.length;
    },
    height() {
      return 100 / this.map.S.length;
    },
  },
  methods: {
    place(game) {
      return [Math.floor(game / this.map.T.length), game % this.map.T.length];
    },
    cell(game) {
      const { width, height } = this;
      const [row, column] = this.place(game);
      return { x: column * width, y: 100 - (row + 1) * height, width, height };
    },
    describe(game) {
      const [row, column] = this.place(game);
      const lost = this.unresolved.has(game) ? `, with ${this.unresolved.get(game)}` : "";
      return `S = ${this.map.S[row]}, T = ${this.map.T[column]}: ${this.map.values[game]}${lost}`;
    },
    corner(game) {
      const { x, y, width, height } = this.cell(game);
      const side = Math.min(0.45 * width, 0.45 * height, 8);
      return `M${x + width} ${y}v${side}l${-side} ${-side}z`;
    },
    walk(event) {
      const moves = { ArrowUp: [1, 0], ArrowDown: [-1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1], Enter: [0, 0] };
      if (event.key === "Escape") this.$emit("pick", null);
      if (!moves[event.key]) return;
      event.preventDefault();
      if (this.chosen === null) return this.$emit("pick", 0);
      const [row, column] = this.place(this.chosen).map((at, axis) => at + moves[event.key][axis]);
      if (row in this.map.S && column in this.map.T) this.$emit("pick", row * this.map.T.length + column);
    },
    ticks(axis) {
      const every = Math.max(1, Math.ceil((axis.length - 1) / (this.small ? 2 : 10)));
      return axis.map((_, i) => i).filter((i) => i % every === 0);
    },
  },
};
</script>
