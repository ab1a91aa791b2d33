<template>
  <div class="card lens bar">
    <label>{{ colouring ? "Colour by" : "Filter by" }}
      <select ref="by" name="by" :value="lens.by" @change="set({ by: $event.target.value, low: '', high: '' })">
        <option v-for="[key, name] in measures" :key="key" :value="key">{{ name }}</option>
      </select>
    </label>
    <label>Show
      <select ref="only" name="only" :value="lens.only" @change="set({ only: $event.target.value })">
        <option value="">everyone</option>
        <option v-for="[name] in lens.colours" :key="name">{{ name }}</option>
      </select>
    </label>
    <span v-if="lens.scale" class="bar" :key="lens.by">
      from <input type="number" :step="arrow" aria-label="Lowest shown" v-model="low" @change="set({})">
      to <input type="number" :step="arrow" aria-label="Highest shown" v-model="high" @change="set({})">
    </span>
    <span v-if="colouring && lens.scale" class="bar hint">
      {{ lens.scale.ends[0] }}<i class="ramp" :style="{ background: `linear-gradient(to right, ${lens.scale.colours})` }"></i>{{ lens.scale.ends[1] }}
    </span>
    <template v-if="colouring && lens.by === 'personality'">
      <span v-for="[name, colour] in lens.colours" :key="name" class="key"><i class="mark" :style="{ background: colour }"></i>{{ name }}</span>
    </template>
    <span v-if="lens.count" class="hint">{{ lens.count }}</span>
  </div>
</template>

<script>
module.exports = {
  props: ["lens"],
  data() {
    return { low: this.lens.low, high: this.lens.high };
  },
  // Vue sets a list's value before its new options are there.
  updated() {
    for (const key of ["by", "only"]) this.$refs[key].value = this.lens[key];
  },
  watch: {
    "lens.low"(value) {
      this.low = value;
    },
    "lens.high"(value) {
      this.high = value;
    },
  },
  computed: {
    colouring() {
      return this.lens.does === "colour";
    },
    measures() {
      return this.colouring ? this.lens.measures : [["strategy", "personality"], ...this.lens.measures.slice(2)];
    },
    arrow() {
      return this.lens.by === "score" ? "any" : 0.05;
    },
  },
  methods: {
    set(change) {
      const { by, only } = this.lens;
      this.$emit("tell", { do: "set_lens", by, only, low: this.low, high: this.high, ...change });
    },
  },
};
</script>
