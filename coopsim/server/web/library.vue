<template>
  <div class="library">
    <section v-for="side in sides" :key="side">
      <h3><span v-if="library.chosen[1]" class="side" :class="'AB'[side]">{{ "AB"[side] }}</span>{{ side ? "Compare with" : "Run" }}</h3>
      <select class="wide" :aria-label="side ? 'Compare with' : 'Run'" :value="(library.chosen[side] || { key: '' }).key"
        @change="$emit('tell', { do: 'choose', side, key: $event.target.value })">
        <option v-if="side" value="">Nothing</option>
        <optgroup v-for="[group, runs] in groups(side)" :key="group" :label="group">
          <option v-for="run in runs" :key="run.key" :value="run.key">{{ run.label }}</option>
        </optgroup>
      </select>
      <template v-if="library.chosen[side]">
        <p v-if="library.chosen[side].status !== 'complete'" class="notice caution">
          Unfinished ({{ library.chosen[side].status }}). {{ library.chosen[side].message }}
        </p>
        <dl>
          <div v-for="[name, value] in library.chosen[side].facts" :key="name" :class="{ differs: differs(name) }">
            <dt>{{ name }}</dt><dd>{{ value }}</dd>
          </div>
        </dl>
      </template>
    </section>
    <p v-for="problem in library.problems" :key="problem" class="hint warn">{{ problem }}</p>
  </div>
</template>

<script>
module.exports = {
  props: ["library"],
  computed: {
    sides() {
      return [0, 1].slice(0, this.library.chosen.length ? 2 : this.library.runs.length);
    },
  },
  methods: {
    groups(side) {
      const groups = new Map();
      const model = side && this.library.chosen.length && this.library.chosen[0].model;
      for (const run of this.library.runs.filter((run) => !model || run.model === model)) {
        if (!groups.has(run.group)) groups.set(run.group, []);
        groups.get(run.group).push(run);
      }
      return [...groups];
    },
    differs(name) {
      return new Set(this.library.chosen.map((run) => new Map(run.facts).get(name))).size > 1;
    },
  },
};
</script>
