// What the pages are built from.

import { h } from "./dom.js";
import { clock, figure, idLink, linked, stateName } from "./words.js";

/** @type {Record<string, Tone>} */
const TONES = Object.fromEntries(
  Object.entries({
    good: "up,ready,completed,delivered,taken,consumed,replied,committed",
    busy: "running,waiting,held,queued,resumed,repaired,skipped,upgraded,resent,republished,rules",
    warn: "starting,stopping,degraded,catching up,leaving,stopped,caught,retried,attempted,compensating",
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

export const brand = () => [
  h("img", { src: "console/icon.svg", alt: "", width: 26, height: 26 }),
  "Fermata",
];

/** The buttons whose work is under way. */
const busy = new WeakSet();

/** @type {(label: string, work: () => unknown, kind?: "primary" | "danger") => Node} */
export function button(label, work, kind) {
  const onclick = async (/** @type {{currentTarget: HTMLElement}} */ { currentTarget }) => {
    if (busy.has(currentTarget)) return;
    busy.add(currentTarget);
    try {
      await work();
    } finally {
      busy.delete(currentTarget);
    }
  };
  return h(`button.${kind ?? ""}`, { type: "button", "data-key": label, onclick }, label);
}

/** @type {(it: Undelivered) => Content} */
export const undelivered = ({ id, state, place, detail }) => [
  idLink(id),
  ` is ${state} at ${place}: `,
  linked(detail),
];

/** Why a row is as it is, with what holds up its messages. @type {(detail: string, sent?: Undelivered[]) => Content} */
export function why(detail, sent = []) {
  const own = sent.filter((it) => !detail.includes(it.id) || !detail.includes(it.detail));
  return [
    own.length > 0 &&
      h("p.why.warn", undelivered(own[0]), own.length > 1 && ` (and ${own.length - 1} more)`),
    detail && h("p.why", { title: detail }, linked(detail)),
  ];
}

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
      entries.map(([name, cell]) =>
        h(`td.${kind(name)}`, { "data-label": name.replace("#", "") }, cell(row)),
      ),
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

/** @type {(entries: {at: Time, kind: string, title?: Content, detail: string, more?: Content}[]) => Node} */
export const timeline = (entries) =>
  h(
    "ol.timeline",
    entries.map(({ at, kind, title, detail, more }) =>
      h(
        `li.${toneOf(kind)}`,
        h("time", { datetime: at, title: at }, clock(at)),
        h("div", h("strong", kind), title && h("span.muted", title), h("p", linked(detail)), more),
      ),
    ),
  );
