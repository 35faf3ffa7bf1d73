// Throughput and backlog over the last quarter of an hour.

import { h } from "./dom.js";
import { card, empty } from "./parts.js";
import { clock, sum } from "./words.js";

const [WIDTH, HEIGHT] = [600, 120];
/** Of a whole chart. After a change of leader, only the last of them are known. */
const POINTS = 179;
const SHORT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

/** @type {(samples: Sample[]) => Node} */
export function charts(samples) {
  // The last interval is still under way, so it has levels but no rates.
  const later = samples.slice(1, -1);
  /** @type {(name: keyof Counts) => number[]} */
  const rate = (name) =>
    later.map(({ at, counts }, index) => {
      const before = samples[index];
      const seconds = (Date.parse(at) - Date.parse(before.at)) / 1000;
      return Math.max(0, Number(counts[name]) - Number(before.counts[name])) / seconds;
    });
  /** @type {(...names: (keyof Counts)[]) => number[]} */
  const level = (...names) =>
    samples.slice(2).map(({ counts }) => sum(...names.map((it) => counts[it])));
  const times = later.map((it) => clock(it.at));
  return h(
    "div.pair",
    chart("Throughput", "/s", times, [
      { name: "received", tone: "busy", values: rate("messagesReceived") },
      { name: "delivered", tone: "teal", values: rate("messagesDelivered") },
      { name: "completed", tone: "good", values: rate("instancesCompleted") },
    ]),
    chart("Backlog", "", times, [
      { name: "queued", tone: "busy", values: level("messagesQueued") },
      { name: "held", tone: "teal", values: level("messagesHeld") },
      { name: "suspended", tone: "bad", values: level("instancesSuspended", "messagesSuspended") },
    ]),
  );
}

/**
 * @param {string} title
 * @param {string} unit
 * @param {string[]} times
 * @param {{name: string, tone: string, values: number[]}[]} series
 */
function chart(title, unit, times, series) {
  const peak = Math.max(2, ...series.flatMap((it) => it.values));
  const power = 10 ** Math.floor(Math.log10(peak));
  const top = power * ([1, 2, 4, 6, 8].find((it) => it * power >= peak) ?? 10);
  if (times.length === 0)
    return card(title, empty("No history yet", "It begins when a leader takes over."));
  const step = WIDTH / (POINTS - 1);
  const start = WIDTH - step * (times.length - 1);
  const lines = series.toReversed().map(({ tone, values }) => {
    const points = values.map((it, at) =>
      [start + at * step, HEIGHT * (1 - it / top)].map((n) => n.toFixed(1)),
    );
    const d = `M${points.join("L")}`;
    return [
      h(`path.area.${tone}`, { d: `${d}V${HEIGHT}H${start}Z` }),
      h(`path.line.${tone}`, { d }),
    ];
  });
  const reading = (/** @type {number} */ at) =>
    series.map((it) => `${SHORT.format(it.values[at])}${unit} ${it.name}`);
  const readings = times.map((time, at) =>
    h(
      "rect",
      { x: start + (at - 0.5) * step, width: step, height: HEIGHT },
      h("title", [time, ...reading(at)].join("\n")),
    ),
  );
  const grid = [0, HEIGHT / 2, HEIGHT].map((y) => h("line", { x2: WIDTH, y1: y, y2: y }));
  const unknown =
    times.length < POINTS &&
    h(
      "rect.unknown",
      { width: start, height: HEIGHT },
      h("title", `Nothing is known from before ${times[0]}`),
    );
  const now = reading(times.length - 1);
  const frame = { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none" };
  return card(
    title,
    h(
      "div.chart",
      h(
        "div.scale",
        [top, top / 2, 0].map((it) => h("span", SHORT.format(it))),
      ),
      h(
        "svg",
        { ...frame, role: "img", "aria-label": now.join(", ") },
        unknown,
        grid,
        lines,
        readings,
      ),
      h(
        "div.times",
        ["15 min ago", "10 min", "5 min", "now"].map((it) => h("span", it)),
      ),
    ),
    [
      unknown && h("span", `since ${times[0]}`),
      series.map(({ tone }, at) => h(`span.key.${tone}`, now[at])),
    ],
  );
}
