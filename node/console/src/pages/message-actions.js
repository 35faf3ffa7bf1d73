// What an operator can do to a message.

import { act } from "../actions.js";
import { toBase64 } from "../api.js";
import { formatted } from "../body.js";
import { ask, attempt, chosenFile, editor, field } from "../dialogs.js";
import { h } from "../dom.js";
import { askToEdit } from "../edits.js";
import { button } from "../parts.js";
import { stateName } from "../words.js";

/** @typedef {MessageDetail & {it: Message}} Found */

/** @type {(found: Found, hops: Hop[], reread: () => Promise<Found | undefined>) => Content} */
export function actions(found, hops, reread) {
  const { id, cause, state } = found.it;
  /** @type {(...kinds: string[]) => string[]} */
  const portsOf = (...kinds) => [
    ...new Set(
      hops
        .filter((it) => it.port && kinds.includes(it.kind))
        .map((it) => `${it.application}/${it.port}`),
    ),
  ];
  const [exits, entries] = [portsOf("delivered", "batched"), portsOf("received", "republished")];
  const isInHand = ["held", "queued", "suspended"].includes(stateName(state));
  const isResponse = hops.some((it) => it.relation === "request");
  const mayRepublish = entries.length > 0 && !isInHand && !isResponse;
  // With its cause, an action reaches that copy alone, and only while it is so suspended.
  const resume = (changes = {}) => act("resume", id, { cause, ...changes });
  return [
    cause && [
      button("Resume", () => attempt(resume), "primary"),
      button("Edit and resume", () => edit(found, resume, reread)),
    ],
    isInHand && !cause && button("Suspend", () => attempt(() => act("suspend", id))),
    isInHand && button("Terminate", () => terminate(found), "danger"),
    !found.bodyIsGone && [
      exits.length > 0 && button("Send again", () => resend(id, exits)),
      mayRepublish && button("Publish again", () => republish(id, entries[0])),
    ],
  ];
}

/** @type {(found: Found) => void} */
function terminate({ it: { id, cause, place }, copies: { length } }) {
  const title = `Terminate ${cause ? `1 copy, at ${place}` : length === 1 ? "1 copy" : `${length} copies`}?`;
  const body = h(
    "p",
    "What is terminated is discarded, and never delivered. This cannot be undone.",
  );
  ask({ title, body, verb: "Terminate", isDestructive: true }, () =>
    act("terminate", id, { cause }),
  );
}

/** @type {(id: string, ports: string[]) => void} */
function resend(id, ports) {
  const body = [
    h(
      "p",
      "It goes out as a new message with a new key, so the partner will not take it for a retry.",
    ),
    field(
      "Port",
      h(
        "select",
        { name: "port" },
        ports.map((it) => h("option", it)),
      ),
    ),
  ];
  ask({ title: "Send it again?", body, verb: "Send again", isDestructive: true }, (form) =>
    act("resend", id, { port: form.get("port") }),
  );
}

/** @type {(id: string, port: string) => void} */
function republish(id, port) {
  const body = h(
    "p",
    `It comes in by port ${port} as a new message, and whatever subscribes to it runs again.`,
  );
  ask({ title: "Publish it again?", body, verb: "Publish again", isDestructive: true }, () =>
    act("republish", id),
  );
}

/** @type {(found: Found, resume: (changes: object) => Promise<void>, find: () => Promise<Found | undefined>) => void} */
function edit({ it: { cause }, text, revision }, resume, find) {
  const own = text === undefined ? undefined : editor("Body", text);
  const upload = h("input", { type: "file", name: "file", required: !own });
  const body = [own?.view, field(own ? "Or a file" : "File", upload)];
  const reread = async () => {
    const now = await find();
    if (now?.it.cause !== cause) return undefined;
    const view = h("pre.body", formatted(now.text ?? "It cannot be shown here.", now.format));
    return { revision: now.revision, view };
  };
  askToEdit({ title: "Edit and resume", body, revision, reread }, async (form, based) => {
    const file = chosenFile(form);
    // To replace another's edit, the text is sent even if it is as it first was.
    const edited = own?.edited() ?? (based === revision ? undefined : text);
    await resume({
      revision: based,
      ...(file ? { body: await toBase64(file) } : { text: edited }),
    });
  });
}
