// One instance, on its orchestration's diagram.

import { call, isRefusal, outline } from "../api.js";
import { diagram, legend } from "../diagram.js";
import { attempt } from "../dialogs.js";
import { h } from "../dom.js";
import { save } from "../edits.js";
import {
  badge,
  banner,
  button,
  card,
  empty,
  facts,
  heading,
  table,
  timeline,
  undelivered,
} from "../parts.js";
import { readStory, storyCard } from "../story.js";
import { shown } from "../variables.js";
import {
  ago,
  applicationLink,
  counted,
  figure,
  href,
  hrefOf,
  idLink,
  linked,
  stateName,
} from "../words.js";
import { actions } from "./instance-actions.js";

/** @type {(visit: Visit) => Promise<Page>} */
export async function instance({ subject: id, applications, mayAct }) {
  let detail;
  try {
    detail = await call("Instance/GetInstance", { id });
  } catch (error) {
    const story = isRefusal(error, 404) && storyCard(id, await readStory(id));
    if (!story) throw error;
    const gone = banner(
      "plain",
      "It has ended",
      "Its variables and its timeline are no longer kept.",
    );
    return { title: id, view: [heading("Instance", h("code", id)), gone, story] };
  }
  const { instance: it, variables, waits, history } = detail;
  const state = stateName(it.state);
  const newest =
    (await applications.catch(() => [])).find(({ name }) => name === it.application)?.version ?? 0;
  const title = [it.orchestration, ...it.keys.slice(0, 1)].join(" ");
  const about = [
    h("code", it.id),
    " in ",
    applicationLink(it.application),
    `, version ${it.version}`,
  ];
  const waiting = waits.map(({ step, description, until }) => [
    h("strong", step.label),
    [" waits for ", linked(description), until && [", which ends ", ago(until), " at the latest"]],
  ]);
  const summary = facts([
    [
      "Keys",
      it.keys.length > 0 &&
        it.keys.map((q) => [h("a", { href: href("search", "", { q }) }, q), " "]),
    ],
    ["Started", ago(it.startedAt)],
    ["Last change", ago(it.updatedAt)],
    [
      "Saved",
      `${counted(it.persistencePoints, "persistence point")} in ${counted(it.commits, "commit")}`,
    ],
  ]);
  const values = facts(variables.map((it) => [it.name, [h("pre", shown(it)), omission(id, it)]]));
  const view = [
    heading([title, " ", badge(it.state)], about, mayAct && actions(detail, state, newest)),
    it.reason &&
      banner(state === "suspended" ? "bad" : "plain", `Why it is ${state}`, linked(it.reason)),
    it.undelivered.length > 0 &&
      banner("warn", "Sent, and not yet delivered", ...it.undelivered.map(undelivered)),
    state === "waiting" &&
      waits.length > 0 &&
      banner("busy", "What it waits for", ...waiting.slice(0, 10)),
    h(
      "div.split",
      h("div.stack", await diagrams(detail)),
      h(
        "div.stack",
        card("Summary", summary),
        card("Variables", variables.length ? values : empty("It has none")),
        detail.messages.length > 0 && card("Messages that it holds", held(detail)),
        card("Timeline", timeline(entries(history))),
      ),
    ),
  ];
  return { title, view };
}

/** What is not shown of a variable, and the way to it. @type {(id: string, variable: Variable) => Content} */
function omission(id, { name, type, truncated, textOmitted, size, messageId }) {
  if (!truncated && !textOmitted) return false;
  if (!type) {
    const what = truncated ? "The rest of it" : "Its body";
    return h("p.muted", `${what} was not kept when the instance ended.`);
  }
  const bytes = counted(size, "byte");
  if (textOmitted) {
    const link = h("a", { href: hrefOf(messageId) }, "Open the message");
    return h("p.muted", `Its body of ${bytes} is not shown here. `, link);
  }
  const download = async () => {
    const { variables } = await call("Instance/GetInstance", { id, variable: name });
    const whole = variables.find((it) => it.name === name && !it.truncated);
    if (!whole) throw new Error("The instance has ended, and the rest of it was not kept.");
    save(`${name}.json`, whole.value);
  };
  const all = button("Download all of it", () => attempt(download));
  return h("p.muted", `This is the start of about ${bytes}. `, all);
}

/** @type {(detail: InstanceDetail) => Content} */
function held({ messages, messageCount }) {
  const more = Number(messageCount) - messages.length;
  return [
    table(messages, (it) => it.id, {
      Message: (it) => idLink(it.id),
      Type: (it) => it.type,
      Place: (it) => it.place,
      "#Bytes": (it) => figure(it.size),
    }),
    more > 0 && h("p.foot", `And ${figure(more)} more.`),
  ];
}

/** Its own orchestration, and those that it has called. @type {(detail: InstanceDetail) => Promise<Content>} */
async function diagrams(detail) {
  const { application, version, orchestration } = detail.instance;
  const { orchestrations } = await outline(application, version);
  const steps = new Set([...detail.history, ...detail.waits].map((it) => it.step?.id));
  const called = orchestrations.filter(
    (it) => it.name !== orchestration && it.shapes.some(({ id }) => steps.has(id)),
  );
  return [
    orchestrations
      .filter((it) => it.name === orchestration)
      .map((it) => card("Diagram", diagram(it, detail, orchestrations), legend(true))),
    called.map((it) => card(`Called: ${it.name}`, diagram(it, detail, orchestrations))),
  ];
}

/** `sent send order` says it twice. @type {(kind: string, label: string) => string} */
const titleOf = (kind, label) =>
  label.startsWith(kind.slice(0, 3))
    ? label.replace(/^(receive|request|send|set|rules|construct|log|reply|delay|call) /, "")
    : `at ${label}`;

/** @param {InstanceDetail["history"]} history */
const entries = (history) =>
  history.flatMap(({ number, at, kind, step, detail }, index) => {
    const missing = Number(number) - Number(history[index - 1]?.number ?? 0) - 1;
    const gap = missing
      ? [{ at, kind: "…", detail: `${figure(missing)} events were not kept` }]
      : [];
    return [...gap, { at, kind, title: step && titleOf(kind, step.label), detail }];
  });
