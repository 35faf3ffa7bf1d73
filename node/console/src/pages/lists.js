// Lists of instances and messages, and the search, which shows both.

import { call } from "../api.js";
import { causeList } from "../causes.js";
import { h } from "../dom.js";
import { badge, card, empty, heading, table } from "../parts.js";
import { ago, applicationLink, href, idLink } from "../words.js";

const PAGE_SIZE = 50;
/** A rare state may take many pages to find. After this long, the operator says whether to go on. */
const LOOKING_MS = 80;
const HOURS = { "5 minutes": 1 / 12, hour: 1, day: 24 };

/** @type {(reason: string) => Content} */
const gist = (reason) => h("span.gist", { title: reason }, reason);

/** @type {(instances: Instance[]) => Node} */
const instanceTable = (instances) =>
  table(instances, (it) => it.id, {
    Instance: (it) => idLink(it.id),
    Orchestration: (it) =>
      h("span.nowrap", applicationLink(it.application), ` / ${it.orchestration}`),
    Keys: (it) => gist(it.keys.slice(-3).join(", ")),
    State: (it) => badge(it.state),
    Started: (it) => ago(it.startedAt),
    Reason: (it) => gist(it.reason),
  });

/** @type {(messages: Message[]) => Node} */
const messageTable = (messages) =>
  table(messages, (it) => it.id + it.place, {
    Message: (it) => idLink(it.id),
    Type: (it) => h("span.nowrap", applicationLink(it.application), it.type && ` / ${it.type}`),
    State: (it) => badge(it.state),
    Place: (it) => gist(it.place),
    Since: (it) => ago(it.since),
    Reason: (it) => gist(it.reason),
  });

/** @type {(visit: Visit) => Promise<Page>} */
export function instances(visit) {
  const hours = Object.entries(HOURS).find(([name]) => name === visit.query.get("last"))?.[1];
  const startedAfter = hours && new Date(Date.now() - hours * 3_600_000).toISOString();
  const states = ["running", "waiting", "suspended", "completed", "terminated"];
  return list(visit, "Instance", states, instanceTable, async (request) => {
    const page = await call("Instance/ListInstances", { ...request, startedAfter });
    return [page.instances, page.nextPageToken];
  });
}

/** @type {(visit: Visit) => Promise<Page>} */
export const messages = (visit) =>
  list(visit, "Message", ["held", "queued", "suspended"], messageTable, async (request) => {
    const page = await call("Message/ListMessages", request);
    return [page.messages, page.nextPageToken];
  });

/**
 * @template T
 * @param {Visit} visit
 * @param {"Instance" | "Message"} noun
 * @param {string[]} states
 * @param {(items: T[]) => Node} show
 * @param {(request: object) => Promise<[T[], string]>} read
 * @returns {Promise<Page>}
 */
async function list({ query, applications, mayAct }, noun, states, show, read) {
  const { from = "", ...filters } = Object.fromEntries(query);
  const { app, state, cause } = filters;
  const [title, name] = [`${noun}s`, `${noun.toLowerCase()}s`];
  const request = {
    application: app,
    cause,
    state: state ? `${noun}_STATE_${state}`.toUpperCase() : undefined,
  };
  const deadline = performance.now() + LOOKING_MS;
  /** @type {T[]} */
  const items = [];
  let next = from;
  do {
    const [page, token] = await read({
      ...request,
      pageToken: next,
      pageSize: PAGE_SIZE - items.length,
    });
    items.push(...page);
    next = token;
  } while (next && items.length < PAGE_SIZE && performance.now() < deadline);

  /** @type {(key: string, label: string, values: string[], prefix?: string) => Node} */
  const choice = (key, label, values, prefix = "") =>
    h(
      "nav.choice",
      { "aria-label": label },
      ["", ...values].map((value) =>
        h(
          "a",
          {
            href: href(name, "", { ...filters, [key]: value }),
            "aria-current": (filters[key] ?? "") === value,
          },
          value ? prefix + value : label,
        ),
      ),
    );
  const choices = [
    choice("state", "Any state", states),
    noun === "Instance" && choice("last", "Any time", Object.keys(HOURS), "last "),
    choice(
      "app",
      "Any application",
      (await applications).map((it) => it.name),
    ),
  ];
  const groups = cause
    ? (await call("Application/ListCauses")).causes.filter((it) => it.id === cause)
    : [];
  const nothing = next
    ? empty("None so far", "The rest have yet to be looked through.")
    : empty(
        `No ${name} here`,
        noun === "Message" && "Messages are listed until they are consumed or delivered.",
      );
  const paging = [
    from && h("a", { href: href(name, "", filters) }, "First page"),
    next && h("a", { href: href(name, "", { ...filters, from: next }) }, "Next page"),
  ];
  const view = [
    heading(title),
    groups.length ? card("Cause", causeList(groups, mayAct)) : !cause && h("div.choices", choices),
    card("Oldest first", items.length ? show(items) : nothing, paging),
  ];
  return { title, view };
}

/** @type {(visit: Visit) => Promise<Page>} */
export async function search({ query }) {
  const key = query.get("q")?.trim();
  if (!key)
    return { title: "Search", view: heading("Search", "Give an id or a correlation value.") };
  const [{ instances, nextPageToken }, { messages }] = await Promise.all([
    call("Instance/ListInstances", { key }),
    call("Message/ListMessages", { key }),
  ]);
  const advice =
    "This finds instances and waiting messages by a whole correlation value, and suspended messages by any property. Letter case counts. Messages that are queued at a port are not searched.";
  const view = [
    heading(`Where is ${key}?`),
    instances.length > 0 &&
      card(
        "Instances",
        instanceTable(instances),
        nextPageToken && "The oldest; fermata instances --key lists all",
      ),
    messages.length > 0 && card("Messages", messageTable(messages)),
    instances.length + messages.length === 0 && h("div.card", empty("Nothing was found", advice)),
  ];
  return { title: key, view };
}
