<template>
  <ul class="stats">
    <li v-for="(stat, i) in stats" :key="i" :class="{ warn: stat.warn }">
      <b><i v-if="stat.mark" class="mark" :class="stat.mark"></i>{{ stat.value }}</b> <span>{{ stat.label }}</span>
    </li>
  </ul>
</template>

<script>
module.exports = { props: ["stats"] };
</script>
