<template>
  <div class="caption-line">
    <span v-if="side" class="side" :class="side">{{ side }}</span>
    <b v-if="name" :title="name">{{ name }}</b>
    <span class="decided" :title="panel.decided_by">Decided by {{ panel.decided_by }}</span>
    <span v-if="behind" class="warn">only up to step {{ panel.step }}</span>
  </div>
</template>

<script>
module.exports = {
  props: ["stage", "index", "names"],
  computed: {
    panel() {
      return this.stage.panels[this.index];
    },
    name() {
      return this.names[this.index];
    },
    side() {
      return this.stage.panels[1] ? "AB"[this.index] : "";
    },
    behind() {
      return this.stage.panels.some((other) => other.step !== this.panel.step && other.step >= this.panel.step);
    },
  },
};
</script>
