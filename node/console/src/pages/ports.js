// Every port, with what holds it up.

import { call } from "../api.js";
import { ask, attempt, notify } from "../dialogs.js";
import { h } from "../dom.js";
import { badge, button, card, empty, heading, table, tally } from "../parts.js";
import { applicationLink, clock, counted, figure, href, idLink } from "../words.js";

/** @type {(port: Port) => boolean} */
export const isSending = (port) => port.direction === "PORT_DIRECTION_SEND";

/** @type {(port: Port) => string} */
export function conditionOf(port) {
  const hasWork = Number(port.queued) > 0;
  if (port.stopped) return "stopped";
  if (port.blockedBy.length) return "blocked";
  if (hasWork && port.transport === "worker" && !port.workers) return "no workers";
  if (port.failing) return "failing";
  return port.waitingFor ? "waiting" : "ready";
}

/** @typedef {Port & {app: string}} Row */

/** @type {(visit: Visit) => Promise<Page>} */
export async function ports({ query, applications, mayAct }) {
  const only = query.get("app");
  const rows = (await applications)
    .filter(({ name }) => !only || name === only)
    .flatMap(({ name: app, ports }) => ports.map((port) => ({ ...port, app })));
  /** @type {(rows: Row[], more: Record<string, (row: Row) => Content>) => Node} */
  const list = (rows, more) =>
    rows.length === 0
      ? empty("There are none")
      : table(rows, (it) => `${it.app}/${it.name}`, {
          Port: (it) =>
            h(
              "span.nowrap",
              applicationLink(it.app),
              " / ",
              h(
                "a.tally",
                {
                  href: href("search", "", { app: it.app, port: it.name }),
                  title: "What has passed it",
                },
                h("strong", it.name),
              ),
            ),
          State: (it) =>
            badge(
              conditionOf(it),
              conditionOf(it) === "ready" && it.lastFailure ? "plain" : undefined,
            ),
          Transport: details,
          ...more,
          ...(mayAct && { "#": lever }),
        });
  const sending = list(rows.filter(isSending), {
    "#Queued": (it) =>
      tally(it.queued, href("messages", "", { app: it.app, port: it.name, state: "queued" })),
    "#In flight": (it) => tally(it.inFlight),
    "#Suspended": (it) =>
      tally(
        it.suspended,
        href("messages", "", { app: it.app, port: it.name, state: "suspended" }),
        "bad",
      ),
  });
  const about = only
    ? [`Of ${only} alone. `, h("a", { href: href("ports") }, "Show all")]
    : undefined;
  const receiving = list(
    rows.filter((it) => !isSending(it)),
    {},
  );
  return {
    title: "Ports",
    view: [heading("Ports", about), card("Send ports", sending), card("Receive ports", receiving)],
  };
}

/** @type {(port: Port) => Content} */
const details = ({ transport, address, ordered, workers, blockedBy, lastFailure, ...port }) => [
  [
    transport,
    ordered && ", ordered",
    transport === "worker" && `, ${figure(workers)} connected`,
    " ",
  ],
  address && h("code.muted", address),
  blockedBy.length > 0 &&
    h(
      "p",
      "Blocked by ",
      blockedBy.map((id) => [idLink(id), " "]),
    ),
  port.waitingUntil && h("p", `Waits for its ${port.waitingFor} until `, clock(port.waitingUntil)),
  lastFailure && h("p.reason", `Last error: ${lastFailure}`),
];

/** @type {(row: Row) => Node} */
function lever(row) {
  const [name, request] = [`${row.app}/${row.name}`, { application: row.app, port: row.name }];
  const start = async () => {
    await call("Application/StartPort", request);
    notify(`Started ${name}`);
  };
  const stop = async () => {
    await call("Application/StopPort", request);
    notify(`Stopped ${name}`);
  };
  const effect = isSending(row)
    ? `It has ${counted(row.queued, "message")} to send. They wait, with any new ones, until it is started.`
    : "It takes no messages until it is started, and callers are refused.";
  return row.stopped
    ? button("Start", () => attempt(start), "primary")
    : button("Stop", () =>
        ask({ title: `Stop ${name}?`, body: h("p", effect), verb: "Stop" }, stop),
      );
}
