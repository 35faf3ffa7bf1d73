// One instance, on its orchestration's diagram.

import { call, outline } from "../api.js";
import { formatted } from "../body.js";
import { diagram, legend } from "../diagram.js";
import { ask, attempt, checkbox, editor, notify, notifyResumed } from "../dialogs.js";
import { h } from "../dom.js";
import { askToEdit, save } from "../edits.js";
import { badge, banner, button, card, empty, facts, heading, table, timeline } from "../parts.js";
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

/** Of a value that is cut anyway, the page shows no more than this. */
const CUT_CHARS_MAX = 1024;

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
  const values = facts(variables.map((it) => [it.name, [h("pre", shown(it)), omission(id, it)]]));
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
        detail.messages.length > 0 && card("Messages that it holds", held(detail)),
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

/** @type {(variable: Variable) => Content} */
function shown({ value, text, format, truncated }) {
  if (truncated) return `${value.slice(0, CUT_CHARS_MAX).replace(/…$/, "")}…`;
  if (text !== undefined) return [h("span.muted", value), "\n", formatted(text, format)];
  return isJson(value) ? formatted(value, "json") : linked(value);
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
      resume({ skip: true, revision: detail.revision }),
    );
  };
  if (state === "completed" || state === "terminated") return false;
  return [
    state === "suspended"
      ? [
          button("Resume", () => attempt(resume), "primary"),
          detail.variables.length + detail.unsetVariables.length > 0 &&
            button("Repair", () => repair(detail, step)),
          button("Skip", skip),
        ]
      : button("Suspend", () => attempt(suspend)),
    button("Terminate", () => terminate(detail.instance), "danger"),
  ];
}

/** Editing what has been cut or left out would change more than was meant. @type {(variable: Variable) => string | undefined} */
function editable({ value, type, text, truncated }) {
  const isWhole = !truncated && (isJson(value) || type === "timestamp" || type === "duration");
  return text ?? (isWhole ? value : undefined);
}

/** Digits alone would stay a string, but taking only their quotes away asks for the number. @type {(variable: Variable, text?: string) => string | undefined} */
function asNumberIfUnquoted({ value }, text) {
  const digits = text?.trim() ?? "";
  if (value !== `"${digits}"` || !/^-?(0|[1-9]\d*)(\.\d+)?$/.test(digits)) return text;
  return `${digits.includes(".") ? "decimal" : "int"}(${digits})`;
}

/** @type {(detail: InstanceDetail, step?: Step) => void} */
function repair({ instance: { id }, variables, unsetVariables, revision }, step) {
  const editors = variables.map((it) => {
    const text = editable(it);
    const label = text === undefined ? `${it.name}, which can only be replaced whole` : it.name;
    const { view, edited } = editor(label, text ?? "");
    return { name: it.name, view, edited: () => asNumberIfUnquoted(it, edited()) };
  });
  const blanks = unsetVariables.map((name) => ({ name, ...editor(name, "") }));
  const advice =
    'Only what you change is set. Write a value as JSON, so that 4 is a number and "4" a string, and a message as its whole body.';
  const body = [
    h("p.muted", advice),
    editors.map((it) => it.view),
    blanks.length > 0 && h("p.muted", "These have no value yet:"),
    blanks.map((it) => it.view),
    step && checkbox("skip", `Skip ${step.label}, and go on with these values`),
  ];
  const reread = async () => {
    const now = await call("Instance/GetInstance", { id });
    const changed = now.variables.filter(
      (it) => !variables.some((old) => old.name === it.name && old.value === it.value),
    );
    const view = changed.length
      ? facts(changed.map((it) => [it.name, h("pre", shown(it))]))
      : h("p", "No variable has changed.");
    return now.instance.cause ? { revision: now.revision, view } : undefined;
  };
  askToEdit({ title: "Repair and resume", body, revision, reread }, async (form, revision) => {
    const changes = Object.fromEntries([...editors, ...blanks].map((it) => [it.name, it.edited()]));
    const request = { id, revision, variables: changes, skip: form.has("skip") };
    const done = await call("Instance/ResumeInstance", request);
    notifyResumed(id, done.reason);
    for (const it of done.variables) notify(`Set ${it.name} = ${it.value} (${it.type})`, "plain");
    for (const remark of done.remarks) notify(remark, "warn");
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
