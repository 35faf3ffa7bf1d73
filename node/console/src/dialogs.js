// Questions and notices. They stand outside what a refresh redraws.

import { explain } from "./api.js";
import { h } from "./dom.js";
import { linked } from "./words.js";

const NOTICE_MS = 8000;
/** For one that is no plain success. */
const WARNING_MS = 20_000;

/** @type {(text: string, tone?: Tone) => void} */
export function notify(text, tone = "good") {
  const notice = h(`div.notice.${tone}`, linked(text));
  document.getElementById("notices")?.append(notice);
  setTimeout(() => notice.remove(), tone === "good" ? NOTICE_MS : WARNING_MS);
  dispatchEvent(new Event("stale"));
}

/** Does something that needs no question. @type {(work: () => Promise<void>) => Promise<void>} */
export const attempt = (work) => work().catch((error) => notify(explain(error), "bad"));

/**
 * Stays open while `work` runs, and if that fails, so that nothing typed is lost.
 * @param {object} question
 * @param {string} question.title
 * @param {Content} question.body
 * @param {string} question.verb
 * @param {boolean} [question.isDestructive] The focus then starts on Cancel.
 * @param {(form: FormData) => Promise<void>} work
 */
export function ask({ title, body, verb, isDestructive = false }, work) {
  const problem = h("p.problem", { role: "alert" });
  const submit = h(`button.${isDestructive ? "destroy" : "primary"}`, verb);
  const cancel = h("button", { type: "button", autofocus: isDestructive }, "Cancel");
  const form = /** @type {HTMLFormElement} */ (
    h("form", h("h2", title), body, problem, h("div.actions", cancel, submit))
  );
  const dialog = /** @type {HTMLDialogElement} */ (h("dialog", { "aria-label": title }, form));
  cancel.onclick = () => dialog.close();
  dialog.onclose = () => dialog.remove();
  form.onsubmit = async (event) => {
    event.preventDefault();
    problem.replaceChildren();
    submit.toggleAttribute("disabled", true);
    try {
      await work(new FormData(form));
      dialog.close();
    } catch (error) {
      if (dialog.open) problem.append(explain(error));
      else notify(explain(error), "bad");
      submit.toggleAttribute("disabled", false);
    }
  };
  document.body.append(dialog);
  dialog.showModal();
}

/** @type {(label: string, control: Node) => Node} */
export const field = (label, control) => h("label.field", h("span", label), control);

/** @type {(label: string, text: string) => {view: Node, edited: () => string | undefined}} */
export function editor(label, text) {
  const rows = Math.min(16, 1 + text.split("\n").length + Math.floor(text.length / 90));
  const area = /** @type {HTMLTextAreaElement} */ (
    h("textarea", { rows, spellcheck: "false" }, text)
  );
  const before = area.value;
  // A text area has only line feeds, so each line gets its own end back.
  const ends = text.match(/\r\n?|\n/g) ?? [];
  const edited = () => {
    if (area.value === before) return undefined;
    if (new Set(ends).size > 1 && area.value.split("\n").length !== ends.length + 1) {
      throw new Error(
        "Its lines end in different ways, so to add or remove one, edit it as a file.",
      );
    }
    let line = 0;
    return area.value.replaceAll("\n", () => ends[line++] ?? ends[0] ?? "\n");
  };
  return { view: field(label, area), edited };
}

/** @type {(name: string, label: string) => Node} */
export const checkbox = (name, label) =>
  h("label.check", h("input", { type: "checkbox", name }), label);

/** The file that a form was given, if any. @type {(form: FormData) => File | undefined} */
export function chosenFile(form) {
  const file = form.get("file");
  return file instanceof File && file.name ? file : undefined;
}
