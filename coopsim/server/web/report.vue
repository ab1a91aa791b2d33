<template>
  <div class="report bar">
    <a v-if="report.link && !report.writing" :href="report.link" target="_blank" rel="noopener">Open the report</a>
    <button v-if="!report.link || report.stale || report.writing" :disabled="report.writing"
      :title="report.stale ? 'The report is older than the results' : ''"
      @click="$emit('tell', { do: 'write_report', key: report.key })">
      {{ report.writing ? "Writing the report…" : report.link ? "Bring it up to date" : "Write a report" }}
    </button>
  </div>
</template>

<script>
module.exports = { props: ["report"] };
</script>
