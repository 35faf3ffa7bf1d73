// Finds the page that the link names, and keeps it up to date.
//
// Invariant: all that a page shows follows from its link and the API, so any link can be shared.

import { call, explain, isRefusal } from "./api.js";
import { h, morph } from "./dom.js";
import { application } from "./pages/application.js";
import { instance } from "./pages/instance.js";
import { instances, messages } from "./pages/lists.js";
import { message } from "./pages/message.js";
import { overview } from "./pages/overview.js";
import { ports } from "./pages/ports.js";
import { search } from "./pages/search.js";
import { empty, heading } from "./parts.js";
import { applyTheme, searchBox, searched, shell } from "./shell.js";
import { returnFromProvider, signIn } from "./sign-in.js";
import { currentLink } from "./words.js";

const REFRESH_MS = 2000;

/** @type {Record<string, (visit: Visit) => Promise<Page>>} */
const PAGES = {
  "": overview,
  ports,
  search,
  instances,
  messages,
  "applications/": application,
  "instances/": instance,
  "messages/": message,
};

/** @type {(title: string, why: string) => Page} */
const trouble = (title, why) => ({ title, view: [heading(title), h("div.card", empty(why))] });

/** @type {(error: unknown) => Page} */
const failure = (error) =>
  trouble(
    isRefusal(error, 400, 404)
      ? "Not found"
      : isRefusal(error, 403)
        ? "Not allowed"
        : "Not available",
    explain(error),
  );

/** @type {() => Promise<Page>} */
async function load() {
  const link = currentLink();
  const [, name, subject = ""] = link.pathname.split("/");
  let status;
  try {
    status = await call("Cluster/GetStatus");
  } catch (error) {
    if (isRefusal(error, 401, 403)) {
      return { title: "Sign in", view: await signIn(error) };
    }
    const { title, view } = trouble("No connection", `${explain(error)} This page keeps trying.`);
    return { title, view: shell(undefined, [], view) };
  }
  const applications = call("Application/ListApplications").then((it) => it.applications);
  const known = applications.catch(() => []);
  const mayAct = status.caller.roles.includes("operator");
  const key = name + (subject && "/");
  const { title, view } = Object.hasOwn(PAGES, key)
    ? await PAGES[key]({ subject, query: link.searchParams, status, applications, mayAct }).catch(
        failure,
      )
    : trouble("Not found", "There is no such page.");
  return { title, view: shell(status, await known, view) };
}

let [latest, timer, shownLink] = [0, 0, location.hash];

async function refresh() {
  clearTimeout(timer);
  const turn = ++latest;
  const { title, view } = await load();
  // A slow answer must not replace a newer page.
  if (turn !== latest) return;
  document.title = `${title} · Fermata`;
  const focused = document.activeElement;
  morph(/** @type {Element} */ (document.getElementById("shell")), h("div", view));
  const hasMoved = shownLink !== location.hash;
  shownLink = location.hash;
  if (hasMoved) scrollTo(0, 0);
  const isTyping = focused === searchBox() && searchBox()?.value !== searched();
  if ((hasMoved && !isTyping) || !focused?.isConnected)
    document.querySelector("h1")?.focus({ preventScroll: true });
  if (!document.hidden) timer = setTimeout(refresh, REFRESH_MS);
}

await returnFromProvider();
for (const event of ["hashchange", "stale", "visibilitychange"]) addEventListener(event, refresh);
addEventListener("hashchange", () => Object.assign(searchBox() ?? {}, { value: searched() }));
addEventListener("keydown", (event) => {
  if (event.key !== "/" || document.activeElement?.closest("input, textarea, select, dialog"))
    return;
  event.preventDefault();
  searchBox()?.select();
});
// The second half of a double click would land on whatever button the first has put there.
addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !(event.target instanceof HTMLButtonElement)) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);
applyTheme();
refresh();
