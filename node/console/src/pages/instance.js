// One instance, on its orchestration's diagram.

import { call, outline } from "../api.js";
import { formatted } from "../body.js";
import { diagram, legend } from "../diagram.js";
import { ask, attempt, checkbox, editor, notify, notifyResumed } from "../dialogs.js";
import { h } from "../dom.js";
import { badge, banner, button, card, empty, facts, heading, timeline } from "../parts.js";
import { ago, applicationLink, counted, figure, href, linked, stateName } from "../words.js";

/** @type {(visit: Visit) => Promise<Page>} */
export async function instance({ subject: id, mayAct }) {
  const detail = await call("Instance/GetInstance", { id });
  const { instance: it, variables, waits, history } = detail;
  const state = stateName(it.state);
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
  const values = facts(variables.map((it) => [it.name, h("pre", shown(it))]));
  const view = [
    heading([title, " ", badge(it.state)], about, mayAct && actions(detail, state)),
    it.reason &&
      banner(state === "suspended" ? "bad" : "plain", `Why it is ${state}`, linked(it.reason)),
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
        card("Timeline", timeline(entries(history))),
      ),
    ),
  ];
  return { title, view };
}

/** @type {(text: string) => boolean} */
function isJson(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** @type {(variable: InstanceDetail["variables"][0]) => Content} */
function shown({ value, text, format }) {
  if (text !== undefined) return [h("span.muted", value), "\n", formatted(text, format)];
  return isJson(value) ? formatted(value, "json") : linked(value);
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

/** @type {(detail: InstanceDetail, state: string) => Content} */
function actions(detail, state) {
  // With its cause, an action is refused if the instance has moved on meanwhile.
  const { id, cause } = detail.instance;
  const resume = async (changes = {}) =>
    notifyResumed(id, (await call("Instance/ResumeInstance", { id, cause, ...changes })).reason);
  const suspend = async () => {
    await call("Instance/SuspendInstance", { id });
    notify(`Suspended ${id}`);
  };
  const step =
    detail.history.findLast((it) => it.kind === "suspended")?.step ?? detail.waits[0]?.step;
  const skip = () => {
    const body = h(
      "p",
      "The instance goes on with the next step. What this one would have done is never done.",
    );
    const title = `Skip ${step?.label ?? "the step"} in 1 instance?`;
    ask({ title, body, verb: "Skip and resume", isDestructive: true }, () =>
      resume({ skip: true }),
    );
  };
  if (state === "completed" || state === "terminated") return false;
  return [
    state === "suspended"
      ? [
          button("Resume", () => attempt(resume), "primary"),
          detail.variables.length > 0 && button("Repair", () => repair(detail.variables, resume)),
          button("Skip", skip),
        ]
      : button("Suspend", () => attempt(suspend)),
    button("Terminate", () => terminate(detail.instance), "danger"),
  ];
}

/** @type {(variables: InstanceDetail["variables"], resume: (changes: object) => Promise<void>) => void} */
function repair(variables, resume) {
  // Editing what has been cut, or holds times or messages, would change more than was meant.
  const editors = variables.map(({ name, value, text }) =>
    text !== undefined || isJson(value)
      ? editor(name, text ?? value)
      : editor(`${name}, which can only be replaced whole`, ""),
  );
  const advice =
    "Only what you change is set. Write a value as JSON, and a message as its whole body.";
  const body = [h("p.muted", advice), editors.map((it) => it.view)];
  ask({ title: "Repair and resume", body, verb: "Resume" }, () => {
    const changes = editors.map((it, at) => [variables[at].name, it.edited()]);
    return resume({ variables: Object.fromEntries(changes) });
  });
}

/** @type {(instance: Instance) => void} */
function terminate({ id, cause }) {
  const body = [
    h("p", "It ends where it is, and lets go of its keys. This cannot be undone."),
    checkbox("compensate", "Compensate its completed scopes first"),
  ];
  ask(
    { title: "Terminate 1 instance?", body, verb: "Terminate", isDestructive: true },
    async (form) => {
      await call("Instance/TerminateInstance", { id, cause, compensate: form.has("compensate") });
      notify(`Terminated ${id}`);
    },
  );
}
