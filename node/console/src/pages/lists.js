// Lists of instances, and of the messages that are not yet consumed or delivered.

import { call } from "../api.js";
import { causeList } from "../causes.js";
import { h } from "../dom.js";
import { expectAmong, filterBar, period, readPage } from "../listing.js";
import { badge, card, empty, heading, table, why } from "../parts.js";
import { ago, applicationLink, href, idLink } from "../words.js";

/** @type {(text: string) => Content} */
const gist = (text) => h("span.gist", { title: text }, text);

/** @type {(instances: Instance[]) => Node} */
const instanceTable = (instances) =>
  table(instances, (it) => it.id, {
    Instance: (it) => idLink(it.id),
    Orchestration: (it) =>
      h("span.nowrap", applicationLink(it.application), ` / ${it.orchestration}`),
    Keys: (it) => gist(it.keys.slice(-3).join(", ")),
    State: (it) => badge(it.state),
    Started: (it) => ago(it.startedAt),
    Why: (it) => why(it.waitsFor ? `waits for ${it.waitsFor}` : it.reason, it.undelivered),
  });

/** @type {(messages: Message[]) => Node} */
const messageTable = (messages) =>
  table(messages, (it) => it.id + it.place, {
    Message: (it) => idLink(it.id),
    Type: (it) => h("span.nowrap", applicationLink(it.application), it.type && ` / ${it.type}`),
    State: (it) => badge(it.state),
    Place: (it) => gist(it.place),
    Since: (it) => ago(it.since),
    Why: (it) => why([it.waitsFor, it.reason].filter(Boolean).join("; ")),
  });

/** @type {(visit: Visit) => Promise<Page>} */
export async function instances(visit) {
  const { since: startedAfter, until: startedBefore } = period(Object.fromEntries(visit.query));
  const states = ["running", "waiting", "suspended", "completed", "terminated"];
  return list(visit, "Instance", states, instanceTable, async (request) => {
    const page = await call("Instance/ListInstances", {
      ...request,
      startedAfter,
      startedBefore,
      withWaits: true,
    });
    return [page.instances, page];
  });
}

/** @type {(visit: Visit) => Promise<Page>} */
export function messages(visit) {
  const filters = Object.fromEntries(visit.query);
  return list(visit, "Message", ["held", "queued", "suspended"], messageTable, async (request) => {
    const page = await call("Message/ListMessages", {
      ...request,
      ...period(filters),
      port: filters.port,
    });
    return [page.messages, page];
  });
}

/**
 * @template T
 * @param {Visit} visit
 * @param {"Instance" | "Message"} noun
 * @param {string[]} states
 * @param {(items: T[]) => Node} show
 * @param {(request: object) => Promise<[T[], Paged]>} read
 * @returns {Promise<Page>}
 */
async function list({ query, applications, mayAct }, noun, states, show, read) {
  const { from: _, ...filters } = Object.fromEntries(query);
  const { app, state, cause, oldest } = filters;
  expectAmong("state", state, states);
  const [title, name] = [`${noun}s`, `${noun.toLowerCase()}s`];
  const request = {
    application: app,
    cause,
    state: state ? `${noun}_STATE_${state}`.toUpperCase() : undefined,
    newestFirst: !oldest,
  };
  const { items, paging, isCutOff } = await readPage(name, query, (paging) =>
    read({ ...request, ...paging }),
  );
  const groups = cause
    ? (await call("Application/ListCauses")).causes.filter((it) => it.id === cause)
    : [];
  const tracked = h(
    "a",
    { href: href("search", "", { ...filters, state: "", cause: "", oldest: "" }) },
    "Tracking",
  );
  const nothing = isCutOff
    ? empty("None so far", "The rest have yet to be looked through, on the next page.")
    : empty(
        `No ${name} here`,
        noun === "Message" && [tracked, " has those that are consumed or delivered."],
      );
  const turn = h(
    "a",
    { href: href(name, "", { ...filters, oldest: oldest ? "" : "1" }) },
    oldest ? "Show the newest" : "Show the oldest",
  );
  const view = [
    heading(title),
    groups.length
      ? card("Cause", causeList(groups, mayAct))
      : !cause &&
        filterBar(name, query, {
          states,
          applications: await applications,
          hasPort: noun === "Message",
        }),
    card(oldest ? "Oldest first" : "Newest first", items.length ? show(items) : nothing, [
      paging,
      items.length > 1 && turn,
    ]),
  ];
  return { title, view };
}
