// An application as four columns: receive ports, subscriptions, orchestrations and send ports.

import { sizeOf } from "./causes.js";
import { h } from "./dom.js";
import { conditionOf, isSending } from "./pages/ports.js";
import { badge } from "./parts.js";
import { figure, href, sum } from "./words.js";

/** The height of a slot, as in drawings.css. Edges are worked out from it, and nothing is measured. */
const SLOT = 88;
const SLOTS_MAX = 100;

/** @typedef {{key: string, view: Node, to: string[]}} Slot */

/** @type {(application: Application, outline: Outline, causes: Cause[]) => Content} */
export function map(application, { subscriptions, orchestrations }, causes) {
  const app = application.name;
  /** @type {(port: Port) => Slot} */
  const portSlot = (port) => ({
    key: port.name,
    to: subscriptions.flatMap((it, at) =>
      !isSending(port) && it.receivePorts.includes(port.name) ? [`${at}`] : [],
    ),
    view: box(href("ports", "", { app }), port.name, port.transport, [
      conditionOf(port) !== "ready" && badge(conditionOf(port)),
      isSending(port) ? counts({ queued: port.queued, suspended: port.suspended }) : port.address,
    ]),
  });
  const wishes = subscriptions.map(({ wants, effect, orchestration }, at) => ({
    key: `${at}`,
    to: [orchestration ?? `through ${at}`],
    view: h(
      "div.box.subscription",
      { title: `${wants}\n${effect}` },
      h("code", wants.replace("any message where ", "").replace(/\bmessage\.(properties\.)?/g, "")),
      h("p", effect),
    ),
  }));
  const flows = orchestrations.map(({ name, shapes }) => {
    const own = causes.filter((it) => it.place === `orchestration ${app}/${name}`);
    const [live, held] = [application.liveInstances[name], application.heldMessages[name]];
    const others = new Set(shapes.map((it) => it.orchestration).filter(Boolean));
    const about = others.size ? `runs ${[...others].join(", ")}` : "";
    const figures = counts({ live, held, suspended: sum(...own.map(sizeOf)) });
    const view = box(href("applications", app, { orchestration: name }), name, about, figures);
    return { key: name, to: shapes.map((it) => it.port), view };
  });
  const passages = subscriptions.flatMap(({ port }, at) =>
    port ? [{ key: `through ${at}`, to: [port], view: h("div.through") }] : [],
  );
  const senders = [...flows, ...passages];
  // In the order of what sends to them, which crosses fewer edges.
  const rank = (/** @type {Slot} */ port) =>
    senders.findIndex((it) => it.to.includes(port.key)) >>> 0;
  const whole = [
    application.ports.filter((it) => !isSending(it)).map(portSlot),
    wishes,
    senders,
    application.ports
      .filter(isSending)
      .map(portSlot)
      .sort((a, b) => rank(a) - rank(b)),
  ];
  const columns = whole.map((slots) => slots.slice(0, SLOTS_MAX));
  const rows = Math.max(...columns.map((it) => it.length));
  const titles = ["Receive ports", "Subscriptions", "Orchestrations", "Send ports"];
  const drawn = columns.map((slots, at) => [
    h(
      "section",
      h("h3", titles[at]),
      h(
        "ul",
        slots.map((it) => h("li", it.view)),
      ),
    ),
    at < 3 && edges(slots, columns[at + 1], rows),
  ]);
  return [
    h("div.scroll", h("div.map", drawn)),
    whole.some((it) => it.length > rows) &&
      h("p.foot", `Only the first ${SLOTS_MAX} of each are drawn; fermata explain lists all.`),
  ];
}

/** @type {(to: string, name: string, about: string, foot: Content) => Node} */
const box = (to, name, about, foot) =>
  h("a.box", { href: to }, h("div", h("strong", name), " ", h("span.muted", about)), h("p", foot));

/** The first always shows. @type {(all: Record<string, Count | number | undefined>) => Content} */
const counts = (all) =>
  Object.entries(all)
    .filter(([, count], at) => at === 0 || sum(count))
    .map(([name, count]) =>
      h(name === "suspended" ? "span.tally.bad" : "span", `${figure(sum(count))} ${name}`),
    );

/** @type {(left: Slot[], right: Slot[], rows: number) => Node} */
function edges(left, right, rows) {
  /** @type {(column: Slot[], at: number) => number} */
  const middle = (column, at) => ((rows - column.length) / 2 + at + 0.5) * SLOT;
  const paths = left.flatMap((from, start) =>
    right.map((to, end) => {
      const [y1, y2] = [middle(left, start), middle(right, end)];
      return from.to.includes(to.key) && h("path", { d: `M0 ${y1}C32 ${y1} 24 ${y2} 56 ${y2}` });
    }),
  );
  return h("svg", { width: 56, height: rows * SLOT, "aria-hidden": true }, paths);
}
