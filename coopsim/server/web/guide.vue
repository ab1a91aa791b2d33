<template>
  <div class="guide">
    <component :is="`coop-${kind}-guide`" :live="live" @tell="$emit('tell', $event)"></component>
    <template v-if="notes.length">
      <h3>About this run</h3>
      <p v-for="note in notes" :key="note">{{ note }}</p>
    </template>
  </div>
</template>

<script>
module.exports = { props: ["kind", "notes", "live"] };
</script>
