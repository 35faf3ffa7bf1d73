// What stands around every page: the navigation, the search, and who is signed in.

import { token } from "./api.js";
import { field } from "./dialogs.js";
import { h } from "./dom.js";
import { badge, banner, button } from "./parts.js";
import { ago, figure, href, hrefOf, ID, stateName, sum } from "./words.js";

const brand = () => [
  h("img", { src: "console/icon.svg", alt: "", width: 26, height: 26 }),
  "Fermata",
];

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
  const label = "Search by id or correlation value";
  const bar = h(
    "header.bar",
    h(
      "form",
      { role: "search", onsubmit: search },
      h("input", { type: "search", name: "q", placeholder: label, "aria-label": label }),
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
  if (q) location.hash = id.match(ID)?.[0] === id ? hrefOf(id) : href("search", "", { q });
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

function signOut() {
  token.forget();
  location.reload();
}

/** @type {(problem: string) => Content} */
export function signIn(problem) {
  /** @param {SubmitEvent & {target: HTMLFormElement}} event */
  const onsubmit = (event) => {
    event.preventDefault();
    token.set(String(new FormData(event.target).get("token")).trim());
    dispatchEvent(new Event("stale"));
  };
  const input = {
    type: "password",
    name: "token",
    required: true,
    autofocus: true,
    pattern: "[ -~]+",
  };
  return h(
    "form.card.sign-in",
    { onsubmit },
    h("h1.brand", brand()),
    h(
      "p.muted",
      "This node needs a token with the role viewer, operator or admin. It is kept until you close this tab.",
    ),
    field("Token", h("input", input)),
    h("p.problem", { role: "alert" }, problem),
    h("button.primary", "Sign in"),
  );
}
