// Finds messages and instances in any state.

import { call } from "../api.js";
import { h } from "../dom.js";
import { filterBar, period, readPage } from "../listing.js";
import { badge, banner, card, empty, heading, table, why } from "../parts.js";
import { applicationLink, clock, idLink, linked } from "../words.js";

const ADVICE =
  "Within these filters, it has not been received or is no longer tracked. A search finds the whole value of a promoted property or a correlation, a file's name, an id, or the last six or more characters of one.";

/** @type {(visit: Visit) => Promise<Page>} */
export async function search({ query, applications }) {
  const filters = Object.fromEntries(query);
  const value = filters.q?.trim();
  const request = { value, application: filters.app, port: filters.port, ...period(filters) };
  const gaps = new Set();
  const { items, paging, isCutOff } = await readPage("search", query, async (paging) => {
    const page = await call("Tracking/Track", { ...request, ...paging, withCount: undefined });
    if (page.incomplete)
      gaps.add(
        "There is too much untracked work in hand to search. Messages and Instances list it.",
      );
    if (page.droppedUntil)
      gaps.add(
        `For want of disk, trails from up to ${clock(page.droppedUntil)} have been dropped.`,
      );
    return [page.items, page];
  });
  if (isCutOff) gaps.add("It was cut off before the end. The next page goes on from there.");
  const rows = items.filter(
    (it, at) => at === items.findIndex(({ id, place }) => id === it.id && place === it.place),
  );
  const found = table(rows, (it) => it.id + it.place, {
    When: (it) => h("time", { datetime: it.at, title: it.at }, clock(it.at)),
    Id: (it) => idLink(it.id),
    What: (it) => h("span.nowrap", applicationLink(it.application), it.type && ` / ${it.type}`),
    State: (it) => badge(it.state),
    Place: (it) => linked(it.place),
    Detail: (it) => why(it.detail, it.undelivered),
  });
  const nothing = gaps.size ? empty("None so far") : empty("Nothing was found", value && ADVICE);
  const view = [
    value
      ? heading(`Where is ${value}?`)
      : heading("Tracking", "Messages and instances, in any state"),
    filterBar("search", query, { applications: await applications, hasPort: true }),
    gaps.size > 0 && banner("warn", "This search has not seen everything", ...gaps),
    card("Newest first", rows.length ? found : nothing, paging),
  ];
  return { title: value || "Tracking", view };
}
