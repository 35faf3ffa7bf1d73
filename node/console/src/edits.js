// Editing what another operator may be editing too, and saving what is too large to edit here.

import { isRefusal } from "./api.js";
import { ask, checkbox } from "./dialogs.js";
import { h } from "./dom.js";

/**
 * Asks for an edit of what was read at `revision`. If that has changed meanwhile, the dialog keeps
 * what was typed, shows how things now are, and goes on only when told to replace that.
 * @param {object} question
 * @param {string} question.title
 * @param {Content} question.body
 * @param {string} question.revision
 * @param {() => Promise<{revision: string, view: Node} | undefined>} question.reread Gives nothing
 *   if it is no longer suspended as it was.
 * @param {(form: FormData, revision: string) => Promise<void>} work
 */
export function askToEdit({ title, body, revision, reread }, work) {
  const theirs = h("div.stack");
  let latest = revision;
  ask({ title, body: [body, theirs], verb: "Resume" }, async (form) => {
    const based = form.has("replace") ? latest : revision;
    try {
      await work(form, based);
    } catch (error) {
      if (!isRefusal(error, 404, 409)) throw error;
      const now = await reread();
      if (now?.revision === based) throw error;
      if (!now) {
        theirs.replaceChildren();
        throw new Error(
          "Another operator has resumed or terminated it since you opened it. Your edit was not saved, and is still here.",
        );
      }
      latest = now.revision;
      const consent = checkbox("replace", "Save my edit over theirs");
      theirs.replaceChildren(h("strong", "It is now"), now.view, consent);
      throw new Error(
        "Another operator has changed it since you opened it. Your edit was not saved, and is still here.",
      );
    }
  });
}

/** Has the browser download a file. @type {(name: string, content: BlobPart) => void} */
export function save(name, content) {
  // Under this type, no browser would show it as a page of this origin.
  const url = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  h("a", { href: url, download: name }).click();
  URL.revokeObjectURL(url);
}
