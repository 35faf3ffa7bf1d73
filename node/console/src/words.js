// Numbers, times, states and links, as the pages write them.

import { h } from "./dom.js";

/** @type {(count: Count | number) => string} */
export const figure = (count) => Number(count).toLocaleString("en");

/** @type {(count: Count | number, noun: string) => string} */
export const counted = (count, noun) => `${figure(count)} ${noun}${Number(count) === 1 ? "" : "s"}`;

/** @type {(...counts: (Count | number | undefined)[]) => number} */
export const sum = (...counts) => counts.map((it) => Number(it ?? 0)).reduce((a, b) => a + b, 0);

/** `MEMBER_STATE_LOW_ON_DISK` is `low on disk`. @type {(name: string) => string} */
export const stateName = (name) =>
  name
    .replace(/^(.*?_STATE|OUTCOME|ACTION)_/, "")
    .replaceAll("_", " ")
    .toLowerCase();

const UNITS = /** @type {const} */ ([
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
  ["second", 1],
]);

/** Such as `3 minutes ago`. @type {(time: Time) => Node} */
export function ago(time) {
  const seconds = (Date.parse(time) - Date.now()) / 1000;
  const unit = UNITS.find(([, length]) => Math.abs(seconds) >= length);
  const text =
    unit && new Intl.RelativeTimeFormat("en").format(Math.round(seconds / unit[1]), unit[0]);
  return h("time", { datetime: time, title: new Date(time).toString() }, text ?? "now");
}

const CLOCK = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
const CALENDAR = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "medium" });

/** With the date, unless that is today's. @type {(time: Time) => string} */
export function clock(time) {
  const date = new Date(time);
  return (date.toDateString() === new Date().toDateString() ? CLOCK : CALENDAR).format(date);
}

/** @type {(page: string, subject?: string, query?: Record<string, string>) => string} */
export function href(page, subject = "", query = {}) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  return `#/${page}${subject && `/${encodeURIComponent(subject)}`}${given.size ? `?${given}` : ""}`;
}

/** What follows the `#`. */
export const currentLink = () =>
  new URL(location.hash.slice(1).replace(/^\/*/, "/"), location.origin);

export const ID = /\b((?:inst|msg)_[0-9a-z]{26})\b/;

/** @type {(id: string) => string} */
export const hrefOf = (id) => href(id.startsWith("inst_") ? "instances" : "messages", id);

/** Ids start with their time, so it is their ends that differ. @type {(id: string) => Node} */
export const idLink = (id) =>
  h("a.id", { href: hrefOf(id), title: id }, id.replace(/_.*(.{8})$/, "_…$1"));

/** Text in which each id leads to its page. @type {(text: string) => Content} */
export const linked = (text) => text.split(ID).map((part, at) => (at % 2 ? idLink(part) : part));

/** @type {(name: string) => Node} */
export const applicationLink = (name) => h("a", { href: href("applications", name) }, name);
