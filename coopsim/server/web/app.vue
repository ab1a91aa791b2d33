<template>
  <div class="coop" v-if="view.page" :data-page="view.page">
    <header>
      <span class="brand"><i class="mark C"></i><i class="mark D"></i>coopsim</span>
      <nav>
        <button v-for="(title, page) in view.titles" :key="page" :class="{ on: page === view.page }"
          @click="send({ do: 'open', page })">{{ title }}</button>
      </nav>
      <span class="spend" v-if="view.spend" title="Spent by all tabs since the server started">
        <meter v-if="view.spend.share !== null" :value="view.spend.share" high="0.8" optimum="0"></meter>
        {{ view.spend.text }}
      </span>
      <span class="actions">
        <template v-if="view.settings">
          <button @click="send({ do: 'save' })" title="As a run folder, to report on or resume">Save run</button>
          <button @click="send({ do: 'save_settings' })" title="As a config for coopsim run">Save settings</button>
        </template>
        <template v-if="kind && view.stage.animated">
          <button @click="send({ do: 'export', suffix: '.gif' })">Export GIF</button>
          <button :disabled="!view.mp4" :title="view.mp4 ? '' : 'Needs ffmpeg on PATH'"
            @click="send({ do: 'export', suffix: '.mp4' })">Export MP4</button>
        </template>
      </span>
    </header>

    <aside class="left" :class="{ bare }">
      <coop-settings v-if="view.settings" :key="view.page" :settings="view.settings" @tell="send"></coop-settings>
      <coop-library v-if="view.library" :library="view.library" @tell="send"></coop-library>
    </aside>

    <main>
      <coop-transport v-if="kind" :transport="view.transport" :activity="view.activity"
        :pending="!!view.settings && view.settings.pending" @tell="send"></coop-transport>
      <component v-if="kind" :is="`coop-${kind}`" :stage="view.stage" :names="names"
        :inspector="view.inspector" :transport="view.transport" @tell="send"></component>
      <div v-else-if="view.stage && view.stage.empty" class="card empty"><p>{{ view.stage.empty }}</p></div>
      <div v-else class="card empty">
        <h2>No saved runs yet</h2>
        <p>Play a model and press <b>Save run</b>, or start the server on a run, a sweep or a folder of them:</p>
        <pre>coopsim serve runs/</pre>
      </div>
    </main>

    <aside class="right" :class="{ bare }">
      <div v-for="(notice, i) in view.notices" :key="i" class="notice" :class="notice.kind" role="status">
        <button class="close" aria-label="Dismiss" @click="send({ do: 'dismiss', text: notice.text })">×</button>
        {{ notice.text }}
        <pre v-if="notice.command">{{ notice.command }}</pre>
      </div>
      <component v-if="view.inspector" :is="`coop-${kind}-inspector`" :item="view.inspector" :side="side"
        @tell="send"></component>
      <coop-guide v-else-if="kind" :kind="kind" :notes="notes" :live="!!view.settings" @tell="send"></coop-guide>
    </aside>
  </div>
</template>

<script>
module.exports = {
  data: () => ({ view: {} }),
  computed: {
    kind() {
      return this.view.stage && this.view.stage.kind;
    },
    bare() {
      return this.view.library && !this.view.library.runs.length;
    },
    names() {
      return this.view.library ? this.view.library.chosen.map((run) => run.label) : [];
    },
    side() {
      return this.names.length > 1 ? "AB"[this.view.inspector.panel] : "";
    },
    notes() {
      return [...new Set(this.view.stage.panels.flatMap((panel) => panel.notes))];
    },
  },
  mounted() {
    this.send({ do: "hello" });
  },
  methods: {
    // Vue would otherwise make every number in a view reactive.
    jupyter_show(changes) {
      this.view = Object.freeze({ ...this.view, ...changes });
      requestAnimationFrame(() => this.send({ do: "drawn" }));
    },
    send(message) {
      this.tell(message);
    },
  },
};
</script>
