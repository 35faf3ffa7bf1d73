// Publishes a test message.

import { call, fromBase64, toBase64 } from "./api.js";
import { ask, chosenFile, field, notify } from "./dialogs.js";
import { h } from "./dom.js";
import { isSending } from "./pages/ports.js";
import { button } from "./parts.js";
import { counted } from "./words.js";

const REPLY_CHARS_MAX = 400;

/** @type {(applications: Application[], status: Status) => Content} */
export function publishButton(applications, status) {
  const ports = applications.flatMap(({ name, ports }) =>
    ports.filter((it) => !isSending(it)).map((it) => `${name}/${it.name}`),
  );
  const mayPublish = ports.length > 0 && status.caller.roles.includes("publisher");
  return mayPublish && button("Publish a message", () => publish(ports));
}

/** @type {(ports: string[]) => void} */
function publish(ports) {
  const body = [
    h("p.muted", "It is a real message: whatever subscribes to it will run."),
    field(
      "Port",
      h(
        "select",
        { name: "port" },
        ports.map((it) => h("option", it)),
      ),
    ),
    field("Body", h("textarea", { name: "text", rows: 12, spellcheck: "false" })),
    field("Or a file", h("input", { type: "file", name: "file" })),
  ];
  // A second try after a lost answer must not publish twice, but a corrected message is another.
  const last = { sent: "", idempotencyKey: "" };
  ask({ title: "Publish a message", body, verb: "Publish" }, async (form) => {
    const [application, port] = String(form.get("port")).split("/");
    const file = chosenFile(form);
    const body = await toBase64(file ?? new Blob([String(form.get("text"))]));
    const request = { application, port, body, fileName: file?.name };
    if (last.sent !== JSON.stringify(request)) {
      last.sent = JSON.stringify(request);
      last.idempotencyKey = crypto.getRandomValues(new Uint32Array(4)).join("-");
    }
    const answer = await call("Message/Publish", {
      ...request,
      idempotencyKey: last.idempotencyKey,
    });
    notify(...(await outcome(answer)));
  });
}

/** @type {(answer: Answers["Message/Publish"]) => Promise<[string, Tone]>} */
async function outcome({ id, reply }) {
  if (reply) {
    const text = await fromBase64(reply.body).text();
    const rest =
      text.length > REPLY_CHARS_MAX
        ? `… (the first ${REPLY_CHARS_MAX} of ${counted(text.length, "character")}; the message's story leads to all of it)`
        : "";
    const shown = text.slice(0, REPLY_CHARS_MAX) + rest;
    return [
      `Published ${id}. The reply is ${reply.status}: ${shown}`,
      reply.status < 400 ? "good" : "warn",
    ];
  }
  const copies = await call("Message/GetMessage", { id }).then(
    (it) => it.copies,
    () => [],
  );
  const stuck = copies.find((it) => it.cause);
  return stuck
    ? [`${id} was received, and is suspended: ${stuck.reason}`, "bad"]
    : [`Published ${id}`, "good"];
}
