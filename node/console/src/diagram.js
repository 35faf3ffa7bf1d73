// An orchestration's steps, top down, with the way that an instance has taken through them.

import { h } from "./dom.js";
import { stateName } from "./words.js";

/** These enclose their steps. The others that have branches fork and join. */
const FRAMES = new Set(["scope", "while", "for_each"]);

/** @type {(orchestration: Orchestration, detail?: InstanceDetail) => Node} */
export function diagram({ shapes }, detail) {
  const byId = new Map(shapes.map((it) => [it.id, it]));
  const events = detail?.history ?? [];
  const state = stateName(detail?.instance.state ?? "");
  const stoppedAt =
    state === "suspended" && events.findLast((it) => it.kind === "suspended")?.step?.id;
  const waits = new Map(detail?.waits.map((it) => [it.step.id, it.description]));
  const visited = new Set([...events.map((it) => it.step?.id), ...waits.keys()]);
  const stepsOf = (/** @type {string} */ kind) =>
    events.filter((it) => it.kind === kind).map((it) => `${it.step?.id} ${it.detail}`);
  const decisions = new Set(stepsOf("decided"));

  /** @type {(first?: number) => {view: Node, isTaken: boolean}} */
  function flow(first) {
    const list = [];
    for (let it = byId.get(first ?? -1); it; it = byId.get(it.next ?? -1)) list.push(it);
    const steps = list.map(step);
    // A step that leaves no event, such as a loop that never ran, has run if a later one has.
    const reached = steps.findLastIndex((it) => it.isTaken);
    const items = steps.map(({ view }, at) => h(at <= reached ? "li.taken" : "li", view));
    return { view: h("ol.flow", items), isTaken: reached >= 0 };
  }

  /** @type {(shape: Shape) => {view: Content, isTaken: boolean}} */
  function step(shape) {
    const branches = shape.branches.map(({ title, first }) => {
      const inner = flow(first);
      const isTaken = inner.isTaken || decisions.has(`${shape.id} ${title.replace(/^when /, "")}`);
      const caption = !["", "branch"].includes(title) && h("span.caption", { title }, title);
      return { view: h(isTaken ? "div.branch.taken" : "div.branch", caption, inner.view), isTaken };
    });
    const isTaken = visited.has(shape.id) || branches.some((it) => it.isTaken);
    const inside = branches.map((it) => it.view);
    if (FRAMES.has(shape.verb)) {
      return { view: h("div.frame", box(shape), h("div.lanes", inside)), isTaken };
    }
    return { view: [box(shape), inside.length > 0 && h("div.fork", inside)], isTaken };
  }

  /** @type {(shape: Shape) => Node} */
  function box({ id, verb, label, port, location, persistence }) {
    const mark = stoppedAt === id ? "stopped" : waits.has(id) ? "current" : "";
    const subject = label.startsWith(verb) ? label.slice(verb.length).trim() : label;
    const about = [location, persistence, waits.get(id)].filter(Boolean).join("\n");
    return h(
      `div.shape.${mark}`,
      { title: about, "aria-current": mark !== "" && "step" },
      h("span.verb", verb.replace("_", " ")),
      h("span", subject, port && h("span.muted", ` → ${port}`)),
      persistence.startsWith("persistence point") &&
        h("span.point", { role: "img", "aria-label": persistence }),
    );
  }

  const isWhole = state === "completed" && visited.has(shapes[0].id);
  const end = h("ol.flow", h(isWhole ? "li.taken" : "li", h("div.shape.end", "end")));
  const kind = detail ? "div.diagram.followed" : "div.diagram";
  return h("div.scroll", { tabindex: 0 }, h(kind, flow(shapes[0].id).view, end));
}

/** @type {(hasInstance: boolean) => Content} */
export const legend = (hasInstance) => [
  hasInstance && [
    h("span.key.good", "taken"),
    h("span.key.busy", "waiting"),
    h("span.key.bad", "suspended"),
  ],
  h("span.point-key", h("span.point"), "persistence point"),
];
