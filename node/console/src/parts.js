// What the pages are built from.

import { h } from "./dom.js";
import { clock, figure, linked, stateName } from "./words.js";

/** @type {Record<string, Tone>} */
const TONES = Object.fromEntries(
  Object.entries({
    good: "up,ready,completed,delivered,taken,committed",
    busy: "running,waiting,held,queued,resumed,repaired,skipped,rules",
    warn: "starting,stopping,degraded,catching up,leaving,stopped,caught,retried,compensating",
    bad: "suspended,paused,restarting,restoring,unreachable,low on disk,failed,failing,blocked,no workers",
  }).flatMap(([tone, names]) => names.split(",").map((it) => [it, /** @type {Tone} */ (tone)])),
);

/** @type {(state: string) => Tone} */
const toneOf = (state) => TONES[stateName(state)] ?? "plain";

/** @type {(state: string, tone?: Tone) => Node} */
export const badge = (state, tone = toneOf(state)) => h(`span.badge.${tone}`, stateName(state));

/** @type {(title: Content, about?: Content, actions?: Content) => Node} */
export const heading = (title, about, actions) =>
  h(
    "header.heading",
    h("div", h("h1", { tabindex: -1 }, title), about && h("p.muted", about)),
    h("div.actions", actions),
  );

/** @type {(title: string, body: Content, aside?: Content) => Node} */
export const card = (title, body, aside) =>
  h(
    "section.card",
    { "aria-label": title, "data-key": title },
    h("header", h("h2", title), h("div.actions.muted", aside)),
    body,
  );

/** @type {(tone: Tone, title: Content, ...rest: Content[]) => Node} */
export const banner = (tone, title, ...rest) =>
  h(
    `div.banner.${tone}`,
    h("strong", title),
    rest.map((it) => it && h("div", it)),
  );

/** @type {(title: string, advice?: Content) => Node} */
export const empty = (title, advice) =>
  h("div.empty", h("strong", title), advice && h("p", advice));

/** @type {(label: string, onclick: () => unknown, kind?: "primary" | "danger") => Node} */
export const button = (label, onclick, kind) =>
  h(`button.${kind ?? ""}`, { type: "button", "data-key": label, onclick }, label);

/**
 * @template T
 * @param {T[]} rows
 * @param {(row: T) => string} key
 * @param {Record<string, (row: T) => Content>} columns One whose heading starts with # holds numbers.
 */
export function table(rows, key, columns) {
  const entries = Object.entries(columns);
  const kind = (/** @type {string} */ name) => (name.startsWith("#") ? "number" : "");
  const head = entries.map(([name]) => h(`th.${kind(name)}`, name.replace("#", "")));
  const body = rows.map((row) =>
    h(
      "tr",
      { "data-key": key(row) },
      entries.map(([name, cell]) => h(`td.${kind(name)}`, cell(row))),
    ),
  );
  return h("div.scroll", h("table", h("thead", h("tr", head)), h("tbody", body)));
}

/** A count in a table, which leads to what it counts. @type {(count: Count | number, to?: string, tone?: Tone) => Node} */
export const tally = (count, to, tone = "plain") =>
  Number(count) ? h(`a.tally.${tone}`, { href: to }, figure(count)) : h("span.faint", "0");

/** @type {(entries: [string, Content][]) => Node} */
export const facts = (entries) =>
  h(
    "dl.facts",
    entries.map(([name, value]) => value && [h("dt", name), h("dd", value)]),
  );

/** @type {(entries: {at: Time, kind: string, title?: string, detail: string}[]) => Node} */
export const timeline = (entries) =>
  h(
    "ol.timeline",
    entries.map(({ at, kind, title, detail }) =>
      h(
        `li.${toneOf(kind)}`,
        h("time", { datetime: at, title: at }, clock(at)),
        h("div", h("strong", kind), title && h("span.muted", title), h("p", linked(detail))),
      ),
    ),
  );
