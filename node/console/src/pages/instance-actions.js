// What an operator can do to an instance.

import { act } from "../actions.js";
import { call } from "../api.js";
import { ask, attempt, checkbox, editor } from "../dialogs.js";
import { h } from "../dom.js";
import { askToEdit } from "../edits.js";
import { button, facts } from "../parts.js";
import { isJson, shown } from "../variables.js";

/** @type {(detail: InstanceDetail, state: string, newest: number) => Content} */
export function actions(detail, state, newest) {
  // With its cause, an action is refused if the instance has moved on meanwhile.
  const { id, cause, version } = detail.instance;
  const resume = (changes = {}) => act("resume", id, { cause, ...changes });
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
          version < newest &&
            button(`Resume in version ${newest}`, () => attempt(() => resume({ upgrade: true }))),
          detail.variables.length + detail.unsetVariables.length > 0 &&
            button("Repair", () => repair(detail, step)),
          button("Skip", skip),
        ]
      : [
          version < newest &&
            button(`Move to version ${newest}`, () => attempt(() => act("upgrade", id))),
          button("Suspend", () => attempt(() => act("suspend", id))),
        ],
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
    await act("resume", id, { revision, variables: changes, skip: form.has("skip") });
  });
}

/** @type {(instance: Instance) => void} */
function terminate({ id, cause }) {
  const body = [
    h("p", "It ends where it is, and lets go of its keys. This cannot be undone."),
    checkbox("compensate", "Compensate its completed scopes first"),
  ];
  ask({ title: "Terminate 1 instance?", body, verb: "Terminate", isDestructive: true }, (form) =>
    act("terminate", id, { cause, compensate: form.has("compensate") }),
  );
}
