// One application: its map, what is suspended in it, and an orchestration's diagram.

import { call, outline, Refusal } from "../api.js";
import { causeList, failureCard, hasWork } from "../causes.js";
import { charts } from "../charts.js";
import { diagram, legend } from "../diagram.js";
import { h } from "../dom.js";
import { jobCard } from "../jobs.js";
import { map } from "../map.js";
import { card, heading } from "../parts.js";
import { publishButton } from "../publish.js";
import { ago, applicationLink, figure, href } from "../words.js";

/** @type {(visit: Visit) => Promise<Page>} */
export async function application({ subject: app, query, status, applications, mayAct }) {
  const [all, { causes }, { samples }] = await Promise.all([
    applications,
    call("Application/ListCauses", { application: app }),
    call("Application/GetActivity", { application: app }),
  ]);
  const it = all.find(({ name }) => name === app);
  if (!it) throw new Refusal(404, `${app} is not deployed`);
  const drawn = await outline(app, it.version);
  const chosen = drawn.orchestrations.find(({ name }) => name === query.get("orchestration"));
  if (chosen) {
    const about = ["An orchestration of ", applicationLink(app), `, version ${it.version}`];
    const view = [heading(chosen.name, about), card("Diagram", diagram(chosen), legend(false))];
    return { title: `${app}/${chosen.name}`, view };
  }
  const draining =
    it.drainingVersions.length > 0 &&
    `. Instances still run on version ${it.drainingVersions.join(", ")}`;
  const view = [
    heading(
      app,
      [`Version ${it.version}, deployed `, ago(it.deployedAt), draining],
      publishButton([it], status),
    ),
    figures(it),
    await jobCard(mayAct, app),
    failureCard(causes),
    causes.some(hasWork) && card("Suspended work", causeList(causes.filter(hasWork), mayAct)),
    card("Map", map(it, drawn, causes)),
    charts(samples),
  ];
  return { title: app, view };
}

/** @type {(application: Application) => Node} */
function figures({ name: app, counts }) {
  /** @type {[string, string, Count][]} */
  const all = [
    ["instances", "running", counts.instancesRunning],
    ["instances", "waiting", counts.instancesWaiting],
    ["instances", "suspended", counts.instancesSuspended],
    ["instances", "completed", counts.instancesCompleted],
    ["messages", "held", counts.messagesHeld],
    ["messages", "queued", counts.messagesQueued],
    ["messages", "suspended", counts.messagesSuspended],
  ];
  const tiles = all.map(([list, state, count]) =>
    h(
      state === "suspended" && Number(count) ? "a.card.bad" : "a.card",
      { href: href(list, "", { app, state }) },
      h("strong", figure(count)),
      h("span", `${state} ${list}`),
    ),
  );
  return h("div.figures", tiles);
}
