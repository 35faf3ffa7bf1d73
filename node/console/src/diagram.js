// An orchestration's steps, top down, with the way that an instance has taken through them.

import { h } from "./dom.js";
import { stateName } from "./words.js";

/** These enclose their steps. The others that have branches fork and join. */
const FRAMES = new Set(["scope", "while", "for_each"]);

/** @type {(orchestration: Orchestration, detail?: InstanceDetail, all?: Orchestration[]) => Node} */
export function diagram({ shapes }, detail, all = []) {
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
  const outcomes = events.filter((it) => !["resumed", "repaired"].includes(it.kind));
  const latest = new Map(outcomes.map((it) => [it.step?.id, it.kind]));
  const isUpgraded = events.some((it) => it.kind === "upgraded");
  /** Skipped, or added to its list after the instance had gone by. @type {(shape: Shape, hasRun: boolean) => boolean} */
  const isPassedOver = (shape, hasRun) => markOf(shape) === "skipped" || (isUpgraded && !hasRun);
  /** The first handler that names a fault took it. @type {(scope: Shape) => Set<string | undefined>} */
  const handlersOf = ({ id, branches }) => {
    const faults = events.filter((it) => it.kind === "caught" && it.step?.id === id);
    const titles = branches.map((it) => it.title).filter((it) => it.startsWith("catch"));
    return new Set(
      faults.map(({ detail }) =>
        titles.find((it) => it === "catch" || it.split(/,? /).includes(detail.split(":")[0])),
      ),
    );
  };
  /** @type {(shape: Shape) => string} */
  function markOf({ id, verb, orchestration }) {
    const isLastCall = (/** @type {string} */ name) =>
      events.findLast(
        (it) => it.kind === "called" && byId.get(it.step?.id ?? -1)?.orchestration === name,
      )?.step?.id === id;
    const callee =
      verb === "call" && isLastCall(orchestration) && all.find((it) => it.name === orchestration);
    const own = callee ? callee.shapes.map((it) => it.id) : [id];
    if (own.some((it) => it === stoppedAt)) return "stopped";
    if (own.some((it) => waits.has(it))) return "current";
    return { requested: "unanswered", skipped: "skipped" }[latest.get(id) ?? ""] ?? "";
  }

  /** @type {(first?: number, isEntered?: boolean) => {view: Node, isTaken: boolean}} */
  function flow(first, isEntered = false) {
    /** @type {Shape[]} */
    const list = [];
    for (let it = byId.get(first ?? -1); it; it = byId.get(it.next ?? -1)) list.push(it);
    const steps = list.map(step);
    // A step that leaves no event, such as a loop that never ran, has run if a later one has.
    const reached = steps.findLastIndex((it, at) => it.isTaken || (isEntered && at === 0));
    const items = steps.map(({ view, isTaken }, at) =>
      h(at > reached ? "li" : isPassedOver(list[at], isTaken) ? "li.passed" : "li.taken", view),
    );
    return { view: h("ol.flow", items), isTaken: reached >= 0 };
  }

  /** @type {(shape: Shape) => {view: Content, isTaken: boolean}} */
  function step(shape) {
    const handlers = handlersOf(shape);
    const branches = shape.branches.map(({ title, first }) => {
      const inner = flow(first, handlers.has(title));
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
  function box(shape) {
    const { id, verb, label, port, location, persistencePoint } = shape;
    const mark = markOf(shape);
    const subject = label.startsWith(verb) ? label.slice(verb.length).trim() : label;
    const about = [location, waits.get(id)].filter(Boolean).join("\n");
    return h(
      `div.shape.${mark}`,
      { title: about, "aria-current": ["stopped", "current"].includes(mark) && "step" },
      h("span.verb", verb.replace("_", " ")),
      h("span", subject, port && h("span.muted", ` → ${port}`)),
      mark === "skipped" && h("span.badge.warn", "skipped"),
      persistencePoint && h("span.point", { role: "img", "aria-label": "persistence point" }),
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
    h("span.key.warn", "unanswered"),
    h("span.key.bad", "suspended"),
  ],
  h("span.point-key", h("span.point"), "persistence point"),
];
