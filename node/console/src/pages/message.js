// One message: its body, where it came from, and where each copy is or went.

import { call, fromBase64, isRefusal, toBase64 } from "../api.js";
import { formatted, SHOWN_CHARS_MAX } from "../body.js";
import { clauses } from "../causes.js";
import { ask, attempt, chosenFile, editor, field, notify, notifyResumed } from "../dialogs.js";
import { h } from "../dom.js";
import { askToEdit, save } from "../edits.js";
import { badge, banner, button, card, empty, facts, heading, table, timeline } from "../parts.js";
import { ago, applicationLink, counted, href, idLink, linked } from "../words.js";

/** A larger body is only downloaded, or replaced from a file. */
const READ_BYTES_MAX = 1 << 20;

/** @type {(visit: Visit) => Promise<Page>} */
export async function message({ subject: id, query, mayAct }) {
  const [found, { hops }] = await Promise.all([
    find(id, query.get("cause")),
    call("Message/GetTrail", { id }),
  ]);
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
  const { copies, it, text, xml, format } = found;
  const title = it.type || "Refused document";
  const isRaw = query.has("raw");
  const shown = (!isRaw && xml) || text;
  const tools = [
    (format === "json" || format === "xml" || xml !== undefined) &&
      h(
        "a",
        { href: href("messages", id, { cause: it.cause, raw: isRaw ? "" : "1" }) },
        isRaw ? (xml ? "As XML" : "Formatted") : "As it is",
      ),
    button("Download", () => attempt(() => download(it, format))),
  ];
  const body =
    shown === undefined
      ? empty(format ? "It is not text" : "It is too large to show", "Download it to look at it.")
      : [
          shown
            ? h(
                "pre.body",
                { tabindex: 0 },
                formatted(shown, isRaw ? "text" : xml ? "xml" : format),
              )
            : empty("It is empty"),
          shown.length > SHOWN_CHARS_MAX &&
            h("p.foot", "This is its start. Download it for the rest."),
        ];
  const view = [
    heading(
      title,
      [h("code", id), " in ", applicationLink(it.application)],
      mayAct && !it.instance && actions(found),
    ),
    it.cause && diagnosis(it),
    card("Copies", copyTable(copies, it)),
    h(
      "div.split",
      card("Body", body, tools),
      h(
        "div.stack",
        card("Origin", origin(it, format)),
        values("Properties", it.properties),
        values("Context", it.context),
        trail,
      ),
    ),
  ];
  return { title, view };
}

/** @type {(title: string, all: Record<string, string>) => ReturnType<typeof card> | false} */
const values = (title, all) =>
  Object.keys(all).length > 0 &&
  card(
    title,
    facts(
      Object.entries(all)
        .sort()
        .map(([name, value]) => [name, h("code", value)]),
    ),
  );

/**
 * The page is about one copy, `it`, since an edit gives a suspended one a body of its own.
 * @type {(id: string, cause: string | null) => Promise<(MessageDetail & {it: Message}) | undefined>}
 */
async function find(id, cause) {
  try {
    const found = await call("Message/GetMessage", { id });
    const { copies } = found;
    const it =
      copies.find((it) => it.cause && it.cause === cause) ??
      copies.find((it) => it.cause) ??
      copies[0];
    const withText = Number(it.size) <= READ_BYTES_MAX;
    return { ...(await call("Message/GetMessage", { id, cause: it.cause, withText })), copies, it };
  } catch (error) {
    if (isRefusal(error, 409)) return find(id, null);
    if (!isRefusal(error, 404)) throw error;
  }
}

/** @type {(copy: Message) => Node} */
function diagnosis({ reason, place }) {
  const [first, ...misses] = clauses(reason);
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

/** @type {(copies: Message[], shown: Message) => Node} */
const copyTable = (copies, shown) =>
  table(copies, (it) => it.place, {
    Place: (it) => [
      it.cause && it !== shown
        ? h("a", { href: href("messages", it.id, { cause: it.cause }) }, it.place)
        : linked(it.place),
      it.reason && !(it.cause && it === shown) && h("p.reason", it.reason),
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

/** @type {(copy: Message, format: string) => Promise<void>} */
async function download({ id, cause }, format) {
  const { body } = await call("Message/GetMessage", { id, cause, withBody: true });
  const extension =
    { text: "txt", flat: "txt", x12: "edi", edifact: "edi", bytes: "bin" }[format] ??
    (format || "bin");
  save(`${id}.${extension}`, fromBase64(body));
}

/** With its cause, an action reaches that copy alone, and only while it is so suspended. @type {(found: MessageDetail & {it: Message}) => Content} */
function actions(found) {
  const { id, cause, place } = found.it;
  const count = found.copies.length;
  const resume = async (changes = {}) =>
    notifyResumed(id, (await call("Message/ResumeMessage", { id, cause, ...changes })).reason);
  const suspend = async () => {
    await call("Message/SuspendMessage", { id });
    notify(`Suspended ${id}`);
  };
  const terminate = () => {
    const title = `Terminate ${cause ? `1 copy, at ${place}` : count === 1 ? "1 copy" : `${count} copies`}?`;
    const body = h(
      "p",
      "What is terminated is discarded, and never delivered. This cannot be undone.",
    );
    ask({ title, body, verb: "Terminate", isDestructive: true }, async () => {
      await call("Message/TerminateMessage", { id, cause });
      notify(`Terminated ${id}`);
    });
  };
  return [
    cause
      ? [
          button("Resume", () => attempt(resume), "primary"),
          button("Edit and resume", () => edit(found, resume)),
        ]
      : button("Suspend", () => attempt(suspend)),
    button("Terminate", terminate, "danger"),
  ];
}

/** @type {(found: MessageDetail & {it: Message}, resume: (changes: object) => Promise<void>) => void} */
function edit({ it: { id, cause }, text, revision }, resume) {
  const own = text === undefined ? undefined : editor("Body", text);
  const upload = h("input", { type: "file", name: "file", required: !own });
  const body = [own?.view, field(own ? "Or a file" : "File", upload)];
  const reread = async () => {
    const now = await find(id, cause);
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
