<template>
  <div class="torus">
    <canvas ref="canvas" role="application" tabindex="0" :data-step="panel.step"
      aria-label="The agents in their world. The arrow keys go from one to the next." @keydown="walk"
      @click="$emit('pick', nearest($event))"
      @mousemove="$event.target.style.cursor = nearest($event) ? 'pointer' : ''"></canvas>
  </div>
</template>

<script>
// Each agent is four numbers: x, y and heading as shares of TURN, and flags. See panel.py.
const TURN = 65536;
const [COOPERATES, MOVED, UNREADABLE] = [1, 2, 4];
const FADED = "#e3e8ed";
const FULL_CIRCLE = 2 * Math.PI;

function unpack(text) {
  const bytes = atob(text);
  const numbers = new Uint16Array(bytes.length / 2);
  for (let i = 0; i < numbers.length; i++) {
    numbers[i] = bytes.charCodeAt(2 * i) + 256 * bytes.charCodeAt(2 * i + 1);
  }
  return numbers;
}

// Under the lens, `looks` holds two more: whether it is shown, and its place in the palette.
function place({ agents, looks, palette }, side) {
  const [numbers, lens] = [unpack(agents), looks && unpack(looks)];
  return Array.from({ length: numbers.length / 4 }, (_, i) => ({
    x: (numbers[4 * i] / TURN) * side,
    y: (1 - numbers[4 * i + 1] / TURN) * side,
    heading: (numbers[4 * i + 2] / TURN) * FULL_CIRCLE,
    flags: numbers[4 * i + 3],
    shown: !lens || lens[2 * i] === 1,
    color: lens && palette[lens[2 * i + 1]],
  }));
}

function circle(pen, { x, y }, radius) {
  pen.moveTo(x + radius, y);
  pen.arc(x, y, radius, 0, FULL_CIRCLE);
}

function triangle(pen, { x, y }, size) {
  pen.moveTo(x, y - 1.35 * size);
  pen.lineTo(x + 1.2 * size, y + 0.8 * size);
  pen.lineTo(x - 1.2 * size, y + 0.8 * size);
  pen.closePath();
}

// A link that crosses an edge leaves on one side and comes in on the other.
function link(pen, from, to, side) {
  const [shiftX, shiftY] = [to.x - from.x, to.y - from.y].map((d) => side * Math.round(d / side));
  pen.moveTo(from.x, from.y);
  pen.lineTo(to.x - shiftX, to.y - shiftY);
  if (shiftX || shiftY) {
    pen.moveTo(to.x, to.y);
    pen.lineTo(from.x + shiftX, from.y + shiftY);
  }
}

// Short paths: the time to draw one grows faster than its length.
function paint(pen, items, trace, how) {
  for (let start = 0; start < items.length; start += 16) {
    pen.beginPath();
    items.slice(start, start + 16).forEach(trace);
    pen[how]();
  }
}

module.exports = {
  props: ["panel", "agent"],
  watch: { panel: "draw", agent: "draw" },
  mounted() {
    const style = getComputedStyle(this.$el);
    this.colors = Object.fromEntries(["C", "D", "U", "ink"].map((n) => [n, style.getPropertyValue(`--${n}`)]));
    this.resizing = new ResizeObserver(this.resize);
    this.resizing.observe(this.$el);
  },
  beforeDestroy() {
    this.resizing.disconnect();
  },
  methods: {
    resize() {
      const canvas = this.$refs.canvas;
      this.side = Math.max(1, Math.min(this.$el.clientWidth, this.$el.clientHeight));
      canvas.style.width = canvas.style.height = `${this.side}px`;
      canvas.width = canvas.height = Math.round(this.side * devicePixelRatio);
      this.draw();
    },
    draw() {
      const { side, colors } = this;
      if (!side) return;
      const pen = this.$refs.canvas.getContext("2d");
      const agents = (this.agents = place(this.panel, side));
      const size = Math.max(1.3, Math.min(5.5, side / 100, side / 8 / Math.sqrt(agents.length)));
      pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
      pen.clearRect(0, 0, side, side);
      this.drawLinks(pen, agents);
      if (this.agent) this.drawReach(pen, agents, agents[this.agent.id - 1]);
      pen.fillStyle = colors.U;
      paint(pen, agents.filter((a) => a.shown && a.flags & UNREADABLE), (a) => circle(pen, a, size + 3), "fill");
      const shape = (pen, a, size) => (a.flags & COOPERATES ? circle : triangle)(pen, a, size);
      for (const [color, own] of this.byColor(agents)) {
        pen.fillStyle = pen.strokeStyle = color;
        pen.lineWidth = size > 3 ? 1.4 : 1;
        paint(pen, own.filter((a) => a.flags & MOVED), ({ x, y, heading }) => {
          pen.moveTo(x, y);
          pen.lineTo(x + 2.7 * size * Math.cos(heading), y - 2.7 * size * Math.sin(heading));
        }, "stroke");
        paint(pen, own, (a) => shape(pen, a, size), "fill");
        if (size > 4) {
          [pen.strokeStyle, pen.lineWidth] = ["#fff", 0.7]; // tells agents apart in a cluster
          paint(pen, own, (a) => shape(pen, a, size), "stroke");
        }
      }
      if (this.agent) {
        [pen.strokeStyle, pen.lineWidth] = [colors.ink, 2];
        paint(pen, [agents[this.agent.id - 1]], (a) => circle(pen, a, size + 4), "stroke");
      }
    },
    // Those that are filtered out come first, and so lie underneath.
    byColor(agents) {
      const groups = new Map([[FADED, []], [this.colors.C, []]]);
      for (const a of agents) {
        const color = !a.shown ? FADED : a.color || this.colors[a.flags & COOPERATES ? "C" : "D"];
        groups.has(color) ? groups.get(color).push(a) : groups.set(color, [a]);
      }
      return groups;
    },
    walk(event) {
      const by = { ArrowRight: 1, ArrowDown: 1, Enter: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
      if (event.key === "Escape") this.$emit("pick", null);
      if (!by) return;
      event.preventDefault();
      const ids = this.agents.flatMap((a, index) => (a.shown ? [index + 1] : []));
      const now = this.agent ? ids.indexOf(this.agent.id) : -1;
      this.$emit("pick", ids[now < 0 ? 0 : (now + by + ids.length) % ids.length] || null);
    },
    drawLinks(pen, agents) {
      const ends = unpack(this.panel.links);
      const starts = Array.from({ length: ends.length / 2 }, (_, i) => 2 * i);
      [pen.strokeStyle, pen.lineWidth] = ["rgba(90, 110, 130, 0.25)", 1];
      paint(pen, starts, (i) => link(pen, agents[ends[i]], agents[ends[i + 1]], this.side), "stroke");
    },
    drawReach(pen, agents, chosen) {
      const shifts = [-this.side, 0, this.side];
      const copies = shifts.flatMap((dx) => shifts.map((dy) => ({ x: chosen.x + dx, y: chosen.y + dy })));
      [pen.fillStyle, pen.strokeStyle, pen.lineWidth] = ["rgba(28, 39, 51, 0.07)", "rgba(28, 39, 51, 0.45)", 1];
      paint(pen, copies, (centre) => circle(pen, centre, this.panel.radius * this.side), "fill");
      pen.stroke();
      paint(pen, this.agent.near, (id) => link(pen, chosen, agents[id - 1], this.side), "stroke");
    },
    // The id of the agent under the pointer, or null.
    nearest({ offsetX, offsetY }) {
      let [best, least] = [null, 20];
      (this.agents || []).forEach(({ x, y, shown }, index) => {
        const distance = Math.hypot(x - offsetX, y - offsetY);
        if (shown && distance < least) [best, least] = [index + 1, distance];
      });
      return best;
    },
  },
};
</script>
