// What every list has: filters that stand in its link, a count, and a way forth and back.

import { Refusal } from "./api.js";
import { h } from "./dom.js";
import { counted, figure, href } from "./words.js";

const PAGE_SIZE = 50;
/** A rare row may take many pages to find. After this long, the operator says whether to go on. */
const LOOKING_MS = 300;
/** How many earlier pages a link remembers. */
const PAGES_BACK_MAX = 20;
/** @type {Record<string, number>} */
const HOURS = { "5 minutes": 1 / 12, hour: 1, day: 24 };

/** @typedef {Record<string, string>} Filters */

/** @type {(name: string, value: string | undefined, known: string[]) => void} */
export function expectAmong(name, value, known) {
  if (value && !known.includes(value)) {
    throw new Refusal(
      400,
      `This link has the ${name} "${value}". Choose among ${known.join(", ")}.`,
    );
  }
}

/** @type {(filters: Filters) => {since?: string, until?: string}} */
export function period({ last, since, until }) {
  expectAmong("period", last, Object.keys(HOURS));
  const read = (/** @type {string | undefined} */ time) => {
    if (!time) return undefined;
    if (Number.isNaN(Date.parse(time)))
      throw new Refusal(400, `This link has "${time}" for a time.`);
    return new Date(time).toISOString();
  };
  const recent = last && new Date(Date.now() - HOURS[last] * 3_600_000).toISOString();
  return { since: recent || read(since), until: read(until) };
}

/**
 * One page of the list that a link names.
 * @template T
 * @param {string} name Its page.
 * @param {URLSearchParams} query
 * @param {(paging: object) => Promise<[T[], Paged]>} read
 */
export async function readPage(name, query, read) {
  const { from = "", ...filters } = Object.fromEntries(query);
  const [token = "", ...earlier] = from.split(",").toReversed();
  const deadline = performance.now() + LOOKING_MS;
  const [items, first] = await read({ pageToken: token, pageSize: PAGE_SIZE, withCount: true });
  let next = first.nextPageToken;
  while (next && items.length < PAGE_SIZE && performance.now() < deadline) {
    const [more, { nextPageToken }] = await read({
      pageToken: next,
      pageSize: PAGE_SIZE - items.length,
    });
    items.push(...more);
    next = nextPageToken;
  }
  /** @type {(label: string, tokens: string[]) => Node} */
  const link = (label, tokens) =>
    h(
      "a",
      {
        href: href(name, "", {
          ...filters,
          from: tokens.slice(0, PAGES_BACK_MAX).toReversed().join(),
        }),
      },
      label,
    );
  const isWhole = !token && !next;
  const total = Number(first.count ?? 0);
  const count = isWhole
    ? counted(items.length, "row")
    : total >= items.length && total > 0
      ? `${figure(items.length)} of ${first.countIsPartial ? "at least " : ""}${figure(total)}`
      : `${counted(items.length, "row")} of more`;
  const paging = [
    h("span", count),
    earlier.length > 0 && link("First page", []),
    token && link("Previous page", earlier),
    next && link("Next page", [next, token, ...earlier]),
  ];
  return { items, paging, isCutOff: next !== "" && items.length < PAGE_SIZE, isWhole };
}

/** For a `datetime-local`, which is in the browser's zone. @type {(time?: string) => string | undefined} */
function localTime(time) {
  if (!time) return undefined;
  const date = new Date(time);
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
}

/**
 * @param {string} name Its page.
 * @param {URLSearchParams} query
 * @param {{states?: string[], applications: Application[], hasPort: boolean}} options
 */
export function filterBar(name, query, { states, applications, hasPort }) {
  const { from: _, ...filters } = Object.fromEntries(query);
  /** @type {(key: string, label: string, values: string[], prefix?: string, ended?: Filters) => Node} */
  const choice = (key, label, values, prefix = "", ended = {}) =>
    h(
      "nav.choice",
      { "aria-label": label },
      ["", ...values].map((value) => {
        const isCurrent =
          (filters[key] ?? "") === value && !(key === "last" && (filters.since || filters.until));
        const to = href(name, "", { ...filters, ...ended, [key]: value });
        return h("a", { href: to, "aria-current": isCurrent }, value ? prefix + value : label);
      }),
    );
  const ports = applications
    .filter((it) => !filters.app || it.name === filters.app)
    .flatMap((it) => it.ports.map((port) => `${it.name}/${port.name}`));
  const chosen = filters.port && (filters.app ? `${filters.app}/${filters.port}` : filters.port);
  /** @param {{target: HTMLSelectElement}} event */
  const choosePort = ({ target }) => {
    const [port = "", app = filters.app ?? ""] = target.value.split("/").toReversed();
    location.hash = href(name, "", { ...filters, app, port });
  };
  const options = [...new Set([...ports, chosen].filter(Boolean))].map((it) =>
    h("option", { selected: it === chosen }, it),
  );
  /** @param {SubmitEvent & {target: HTMLFormElement}} event */
  const choosePeriod = (event) => {
    event.preventDefault();
    const times = [...new FormData(event.target)].map(([key, it]) => [
      key,
      it && new Date(String(it)).toISOString(),
    ]);
    location.hash = href(name, "", { ...filters, last: "", ...Object.fromEntries(times) });
  };
  /** @type {(label: string, key: string) => Node} */
  const time = (label, key) =>
    h(
      "label",
      label,
      h("input", { type: "datetime-local", step: 1, name: key, value: localTime(filters[key]) }),
    );
  return h(
    "div.choices",
    states && choice("state", "Any state", states),
    choice(
      "app",
      "Any application",
      applications.map((it) => it.name),
      "",
      { port: "" },
    ),
    hasPort &&
      h(
        "select",
        { "aria-label": "Port", onchange: choosePort },
        h("option", { value: "" }, "Any port"),
        options,
      ),
    choice("last", "Any time", Object.keys(HOURS), "last ", { since: "", until: "" }),
    h(
      "form.choices",
      { onsubmit: choosePeriod },
      time("From", "since"),
      time("To", "until"),
      h("button", "Apply"),
    ),
  );
}
