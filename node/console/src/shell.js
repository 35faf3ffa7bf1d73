// What stands around every page: the navigation, the search, and who is signed in.

import { h } from "./dom.js";
import { badge, banner, brand, button } from "./parts.js";
import { signOut } from "./sign-in.js";
import { ago, currentLink, figure, href, hrefOf, ID, stateName, sum } from "./words.js";

/** @type {() => HTMLInputElement | null} */
export const searchBox = () => document.querySelector("[type=search]");

/** What the search box holds until something is typed. */
export const searched = () => currentLink().searchParams.get("q") ?? "";

/** @type {(status: Status) => boolean} */
export const isPaused = ({ state }) => ["paused", "restarting"].includes(stateName(state));

/** @type {(status: Status | undefined, applications: Application[], view: Content) => Content} */
export function shell(status, applications, view) {
  const here = location.hash.split("?")[0] || "#/";
  /** @type {(to: string, label: string, suspended?: number) => Node} */
  const item = (to, label, suspended = 0) =>
    h(
      "a",
      { href: to, "aria-current": (here === to || here.startsWith(`${to}/`)) && "page" },
      h("span", label),
      suspended > 0 && h("span.badge.bad", { title: "suspended" }, figure(suspended)),
    );
  const navigation = h(
    "nav",
    h("a.brand", { href: "#/" }, brand()),
    item("#/", "Overview"),
    item(href("search"), "Tracking"),
    ["Instances", "Messages", "Ports"].map((it) => item(href(it.toLowerCase()), it)),
    applications.length > 0 && h("h2", "Applications"),
    applications.map(({ name, counts }) =>
      item(
        href("applications", name),
        name,
        sum(counts.instancesSuspended, counts.messagesSuspended),
      ),
    ),
    h("footer", status && `Fermata ${status.release}`),
  );
  const label = "Search by value, file name or id";
  const bar = h(
    "header.bar",
    h(
      "form",
      { role: "search", onsubmit: search },
      h("input", {
        type: "search",
        name: "q",
        value: searched(),
        placeholder: label,
        "aria-label": label,
      }),
      h("kbd", "/"),
    ),
    status &&
      h(
        "span.node",
        status.node,
        badge(status.state, stateName(status.state) === "running" ? "good" : undefined),
      ),
    button("Theme", switchTheme),
    !!status?.caller.name && button(`Sign out ${status.caller.name}`, signOut),
  );
  const skip = h(
    "button.skip",
    { onclick: () => document.querySelector("h1")?.focus() },
    "Skip to the page",
  );
  const main = h(
    "main",
    status && isPaused(status) && pause(status),
    status && stateName(status.state) === "restoring" && restoring(status),
    h("div.page", { "data-key": location.hash }, view),
  );
  return h("div.shell", skip, navigation, h("div", bar, main));
}

/** @type {(status: Status) => Node} */
const pause = ({ node, state, cause, attempt, nextAttemptAt }) =>
  banner(
    "bad",
    `${node} is ${stateName(state)}: ${cause}`,
    nextAttemptAt
      ? [`Attempt ${attempt} to restart is due `, ago(nextAttemptAt), "."]
      : `Attempt ${attempt} is under way.`,
    "Nothing that was acknowledged is lost. Bring back a majority of the members, and work goes on.",
  );

/** @type {(status: Status) => Node} */
const restoring = ({ node, cause }) =>
  banner("bad", `${node} is restoring: ${cause}`, "Nothing runs until all of the backup is in.");

/** @param {SubmitEvent & {target: HTMLFormElement}} event */
function search(event) {
  event.preventDefault();
  const q = String(new FormData(event.target).get("q")).trim();
  const id = q.toLowerCase();
  searchBox()?.blur();
  location.hash = id.match(ID)?.[0] === id ? hrefOf(id) : href("search", "", { q });
}

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
}

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const chosen = (localStorage.getItem("theme") ?? system) === "dark" ? "light" : "dark";
  if (chosen === system) localStorage.removeItem("theme");
  else localStorage.setItem("theme", chosen);
  applyTheme();
}
