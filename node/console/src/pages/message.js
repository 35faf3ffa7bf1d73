// One message: its body, where it came from, and where each copy is or went.

import { call, fromBase64, isRefusal, toBase64 } from "../api.js";
import { formatted, SHOWN_CHARS_MAX } from "../body.js";
import { ask, attempt, chosenFile, editor, field, notify, notifyResumed } from "../dialogs.js";
import { h } from "../dom.js";
import { badge, banner, button, card, empty, facts, heading, table, timeline } from "../parts.js";
import { ago, applicationLink, counted, href, idLink, linked, stateName } from "../words.js";

/** A larger body is only downloaded, or replaced from a file. */
const READ_BYTES_MAX = 1 << 20;

/** @type {(visit: Visit) => Promise<Page>} */
export async function message({ subject: id, query, mayAct }) {
  const [found, { hops }] = await Promise.all([find(id), call("Message/GetTrail", { id })]);
  const trail = hops.length > 0 && card("Trail", timeline(hops));
  if (!found) {
    const rest = hops.length
      ? "Its trail says where each went."
      : "It has been consumed or delivered, or it never existed. An instance's timeline names the messages that it took and sent.";
    return {
      title: id,
      view: [
        heading("Message", h("code", id)),
        banner("plain", "No copy of it is left", rest),
        trail,
      ],
    };
  }
  const { copies, text, format } = found;
  const [it] = copies;
  const title = it.type || "Refused document";
  const suspended = copies.filter((copy) => stateName(copy.state) === "suspended");
  const isRaw = query.has("raw");
  const tools = [
    (format === "json" || format === "xml") &&
      h(
        "a",
        { href: href("messages", id, { raw: isRaw ? "" : "1" }) },
        isRaw ? "Formatted" : "As it is",
      ),
    button("Download", () => attempt(() => download(id, format))),
  ];
  const body =
    text === undefined
      ? empty(format ? "It is not text" : "It is too large to show", "Download it to look at it.")
      : [
          h("pre.body", { tabindex: 0 }, formatted(text, isRaw ? "text" : format)),
          text.length > SHOWN_CHARS_MAX &&
            h("p.foot", "This is its start. Download it for the rest."),
        ];
  const view = [
    heading(
      title,
      [h("code", id), " in ", applicationLink(it.application)],
      mayAct && actions(found, suspended.length),
    ),
    suspended.map(diagnosis),
    card("Copies", copyTable(copies)),
    h(
      "div.split",
      card("Body", body, tools),
      h(
        "div.stack",
        card("Origin", origin(it, format)),
        Object.keys(it.properties).length > 0 &&
          card(
            "Properties",
            facts(
              Object.entries(it.properties)
                .sort()
                .map(([name, value]) => [name, h("code", value)]),
            ),
          ),
        trail,
      ),
    ),
  ];
  return { title, view };
}

/** @type {(id: string) => Promise<MessageDetail | undefined>} */
async function find(id) {
  try {
    const found = await call("Message/GetMessage", { id });
    const isSmall = Number(found.copies[0].size) <= READ_BYTES_MAX;
    return isSmall ? await call("Message/GetMessage", { id, withText: true }) : found;
  } catch (error) {
    if (!isRefusal(error, 404)) throw error;
  }
}

/** Each subscription that nearly took it gets a line. @type {(copy: Message) => Node} */
function diagnosis({ reason, place }) {
  const isUnrouted = reason.startsWith("NoSubscriber");
  const [first, ...misses] = isUnrouted
    ? reason.split(/; (?=port \S+\/|\S+\/\S+ \(|and others$)/)
    : [reason];
  return banner(
    "bad",
    `Suspended at ${place}`,
    linked(first),
    misses.length > 0 &&
      h(
        "ul.misses",
        misses.map((it) => h("li", it)),
      ),
  );
}

/** @type {(copies: Message[]) => Node} */
const copyTable = (copies) =>
  table(copies, (it) => it.place, {
    Place: (it) => [
      it.place,
      stateName(it.state) === "queued" && it.reason && h("p.reason", it.reason),
    ],
    State: (it) => badge(it.state),
    Since: (it) => ago(it.since),
    Attempts: ({ failedAttempts, nextAttemptAt }) =>
      failedAttempts > 0 && [
        `${failedAttempts} failed`,
        nextAttemptAt && [", the next is due ", ago(nextAttemptAt)],
      ],
  });

/** @type {(message: Message, format: string) => Node} */
const origin = ({ application: app, sender, properties, size }, format) =>
  facts([
    ["Sent by", sender && idLink(sender)],
    [
      "Came in by",
      properties.Port &&
        h("a", { href: href("ports", "", { app }) }, `port ${app}/${properties.Port}`),
    ],
    ["File", properties.FileName],
    ["Size", [counted(size, "byte"), format && format !== "bytes" && ` of ${format}`]],
  ]);

/** @type {(id: string, format: string) => Promise<void>} */
async function download(id, format) {
  const { body } = await call("Message/GetMessage", { id, withBody: true });
  // Under this type, no browser would show it as a page of this origin.
  const url = URL.createObjectURL(
    new Blob([fromBase64(body)], { type: "application/octet-stream" }),
  );
  h("a", {
    href: url,
    download: `${id}.${{ text: "txt", bytes: "bin" }[format] ?? (format || "bin")}`,
  }).click();
  URL.revokeObjectURL(url);
}

/** @type {(found: MessageDetail, suspended: number) => Content} */
function actions({ copies, text }, suspended) {
  const { id } = copies[0];
  const resume = async (changes = {}) =>
    notifyResumed(id, (await call("Message/ResumeMessage", { id, ...changes })).reason);
  const suspend = async () => {
    await call("Message/SuspendMessage", { id });
    notify(`Suspended ${id}`);
  };
  const terminate = () => {
    const count = suspended || copies.length;
    const title = `Terminate ${count} ${suspended ? "suspended " : ""}${count === 1 ? "copy" : "copies"}?`;
    const body = h(
      "p",
      "What is terminated is discarded, and never delivered. This cannot be undone.",
    );
    ask({ title, body, verb: "Terminate", isDestructive: true }, async () => {
      await call("Message/TerminateMessage", { id });
      notify(`Terminated ${id}`);
    });
  };
  return [
    suspended
      ? [
          button("Resume", () => attempt(resume), "primary"),
          button("Edit and resume", () => edit(text, resume)),
        ]
      : button("Suspend", () => attempt(suspend)),
    button("Terminate", terminate, "danger"),
  ];
}

/** @type {(text: string | undefined, resume: (changes: object) => Promise<void>) => void} */
function edit(text, resume) {
  const own = text === undefined ? undefined : editor("Body", text);
  const upload = h("input", { type: "file", name: "file", required: !own });
  const body = [own?.view, field(own ? "Or a file" : "File", upload)];
  ask({ title: "Edit and resume", body, verb: "Resume" }, async (form) => {
    const file = chosenFile(form);
    await resume(file ? { body: await toBase64(file) } : { text: own?.edited() });
  });
}
