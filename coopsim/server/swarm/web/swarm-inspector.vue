<template>
  <div class="inspector">
    <button class="close" aria-label="Close the inspector" @click="select(null)">×</button>
    <h2>
      <span v-if="side" class="side" :class="side">{{ side }}</span>Agent {{ agent.id }}
      <small><i class="mark" :class="agent.strategy"></i>{{ agent.strategy === "C" ? "cooperates" : "defects" }} at step {{ agent.step }}</small>
    </h2>
    <p>{{ agent.decider }} {{ agent.outlook }}</p>
    <p v-for="remark in agent.remarks" :key="remark" class="notice caution">{{ remark }}</p>
    <dl class="facts">
      <div v-for="[name, value] in agent.facts" :key="name"><dt>{{ name }}</dt><dd>{{ value }}</dd></div>
    </dl>

    <h3>Personality <span>{{ agent.personality }}</span></h3>
    <p v-if="agent.persona" class="persona">{{ agent.persona }}</p>
    <div v-for="trait in agent.traits" :key="trait.name" class="trait">
      <span>{{ trait.name }}</span><progress :value="trait.value"></progress><span>{{ trait.value.toFixed(2) }}</span>
    </div>
    <p v-if="agent.by_rules && (agent.persona || agent.traits.length)" class="hint">
      This agent follows a rule, so no language model is shown these.
    </p>

    <div class="segments">
      <button v-for="name in ['Neighbours', 'Reasonings', 'Prompt']" :key="name" :class="{ on: name === shown }"
        @click="picked = name">{{ name }}</button>
    </div>
    <div v-if="shown === 'Neighbours'">
      <p v-if="!agent.near.length" class="hint">No other agent is within its radius.</p>
      <coop-swarm-opponents v-else class="neighbors" :others="agent.neighbors" :near="true" @pick="select"></coop-swarm-opponents>
      <p v-if="agent.near.length !== agent.neighbors.length" class="hint">The nearest {{ agent.neighbors.length }} are listed.</p>
      <template v-if="agent.absent.opponents.length">
        <h3>Remembered, but no longer near</h3>
        <coop-swarm-opponents class="absent" :others="agent.absent.opponents" @pick="select"></coop-swarm-opponents>
      </template>
      <p v-if="agent.absent.remark" class="hint">{{ agent.absent.remark }}</p>
    </div>
    <p v-else-if="agent.by_rules" class="hint">A rule decides for this agent, so it gets no prompt and gives no reasoning.</p>
    <p v-else-if="agent.distilled" class="hint">A policy learned from earlier decisions decides for this agent, so it gets no prompt and gives no reasoning.</p>
    <p v-else-if="!agent.step" class="hint">Nothing has been asked of it at step 0.</p>
    <div v-else-if="shown === 'Prompt'">
      <p class="hint">The agent was shown step {{ agent.step - 1 }}, and decided for step {{ agent.step }}.
        <template v-if="agent.calls.some((call) => call.role === 'impressions')">It wrote its notes on opponents after playing.</template></p>
      <p v-if="agent.no_calls" class="notice caution">{{ agent.no_calls }}</p>
      <coop-call v-for="(call, i) in agent.calls" :key="i" :call="call" :folded="!!agent.calls[1]"></coop-call>
    </div>
    <ol v-else class="reasonings">
      <li v-for="each in agent.reasonings" :key="each.step">
        <small><i class="mark" :class="each.chose"></i>Step {{ each.step }}: {{ choices[each.chose] }}</small>
        <p v-if="each.deliberation"><small>Deliberated</small> {{ each.deliberation }}</p>
        <p v-if="each.text"><small v-if="each.deliberation || each.message">Reasoned </small>{{ each.text }}</p>
        <p v-if="each.message"><small>Said</small> {{ each.message }}</p>
      </li>
      <li v-if="!agent.reasonings.length" class="hint">It has given no reasoning.</li>
    </ol>
  </div>
</template>

<script>
module.exports = {
  props: ["item", "side"],
  data: () => ({
    picked: null,
    choices: { C: "chose to cooperate", D: "chose to defect", U: "unreadable reply" },
  }),
  computed: {
    agent() {
      return this.item;
    },
    shown() {
      return this.picked || (this.agent.reasonings.length ? "Reasonings" : "Neighbours");
    },
  },
  methods: {
    select(item) {
      this.$emit("tell", { do: "select", panel: this.agent.panel, item });
    },
  },
};
</script>
