<template>
  <div class="card transport">
    <div class="bar">
      <button class="play" @click="$emit('tell', { do: transport.playing ? 'pause' : 'play' })">
        <i class="mdi" :class="transport.playing ? 'mdi-pause' : 'mdi-play'" aria-hidden="true"></i>{{ transport.playing ? "Pause" : "Play" }}
      </button>
      <button :disabled="atEnd || transport.playing" @click="$emit('tell', { do: 'step' })">Step</button>
      <button :class="{ urge: pending }" @click="$emit('tell', { do: 'reset' })">{{ activity ? "Reset" : "Rewind" }}</button>
      <input type="range" aria-label="Time" min="0" :max="transport.last" :disabled="!transport.last"
        :value="held === null ? transport.step : held" @input="seek" @change="held = null">
      <span class="clock">{{ transport.unit }} <b>{{ transport.step }}</b> of {{ transport.final }}</span>
      <select aria-label="Speed" title="The most steps a second" :value="transport.speed"
        @change="$emit('tell', { do: 'set_speed', speed: Number($event.target.value) })">
        <option v-for="speed in transport.speeds" :key="speed" :value="speed">{{ speed }} / s</option>
      </select>
    </div>
    <div v-if="activity && activity.error" class="notice fault" role="alert">
      Stopped: {{ activity.error.replace(/[.]?$/, ".") }}
      <span v-if="activity.folder">Every reply so far is kept in {{ activity.folder }}.</span>
    </div>
    <div v-else-if="activity && activity.paid" class="bar activity">
      <template v-if="activity.calling">
        <progress :value="activity.decided" :max="activity.deciding || 1"></progress>
        <span>{{ transport.unit }} {{ transport.last + 1 }}: {{ activity.decided }} of {{ activity.deciding }} decided</span>
      </template>
      <span v-else-if="activity.landing">Paused. The calls in flight will be kept when they land.</span>
      <span v-else-if="activity.folder">Every reply is saved as it arrives, in {{ activity.folder }}</span>
      <span v-else>Nothing is called until you press Play or Step. Every reply is saved as it arrives.</span>
    </div>
  </div>
</template>

<script>
module.exports = {
  props: ["transport", "activity", "pending"],
  data: () => ({ held: null }), // where the user holds the slider, ahead of the server's answer
  computed: {
    atEnd() {
      return this.transport.step >= (this.activity ? this.transport.final : this.transport.last);
    },
  },
  methods: {
    seek(event) {
      this.held = Number(event.target.value);
      this.$emit("tell", { do: "seek", step: this.held });
    },
  },
};
</script>
