// One message: where it is, its story, and its bytes.

import { call, fromBase64, isRefusal } from "../api.js";
import { formatted, SHOWN_CHARS_MAX } from "../body.js";
import { clauses } from "../causes.js";
import { attempt } from "../dialogs.js";
import { h } from "../dom.js";
import { save } from "../edits.js";
import { badge, banner, button, card, empty, facts, heading, table } from "../parts.js";
import { BYTES_TITLES, readStory, storyCard } from "../story.js";
import { ago, applicationLink, counted, href, idLink, linked } from "../words.js";
import { actions } from "./message-actions.js";

/** A larger body is only downloaded, or replaced from a file. */
const READ_BYTES_MAX = 1 << 20;

/** @type {(visit: Visit) => Promise<Page>} */
export async function message({ subject: id, query, mayAct }) {
  const [found, story] = await Promise.all([find(id, query.get("cause")), readStory(id)]);
  if (!found) {
    const rest = story.hops.length
      ? "Its story says where it went."
      : "It never existed, or it has been consumed or delivered and is no longer tracked.";
    const view = [
      heading("Message", h("code", id)),
      banner("plain", "No copy of it is left", rest),
      storyCard(id, story),
    ];
    return { title: id, view };
  }
  const { copies, it } = found;
  const [title, own] = [
    it.type || "Refused document",
    story.hops.filter((hop) => hop.subject === id),
  ];
  const waits = copies
    .filter((copy) => copy.waitsFor)
    .map((copy) => [`At ${copy.place}: `, linked(copy.waitsFor)]);
  const view = [
    heading(
      title,
      [h("code", id), " in ", applicationLink(it.application)],
      mayAct && actions(found, own, () => find(id, it.cause)),
    ),
    it.cause && diagnosis(it),
    waits.length > 0 && banner("busy", "Why it waits", ...waits),
    card("Copies", copyTable(copies, it)),
    h(
      "div.split",
      h("div.stack", await bytesCard(found, own, query), storyCard(id, story)),
      h(
        "div.stack",
        card("Origin", origin(it, found.format)),
        values("Properties", it.properties),
        values("Context", it.context),
      ),
    ),
  ];
  return { title, view };
}

/** Its body or, if the link names them, some bytes that have passed a port. @type {(found: MessageDetail & {it: Message}, hops: Hop[], query: URLSearchParams) => Promise<Node>} */
async function bytesCard(found, hops, query) {
  const [{ id, cause }, isRaw, bytes] = [found.it, query.has("raw"), query.get("bytes") ?? ""];
  const attachment = hops
    .flatMap((it) => it.attachments)
    .find((it) => bytes && it.reference === bytes);
  const back = bytes && h("a", { href: href("messages", id) }, "Show the body");
  if (bytes ? !attachment : found.bodyIsGone) {
    const why = "They have expired or been erased, or `track` has `bodies: false`.";
    return card("Body", empty("These bytes are not kept", why), back);
  }
  const request = attachment ? { id, attachment: bytes } : { id, cause };
  const { text, xml, format } = attachment
    ? await call("Message/GetMessage", {
        ...request,
        withText: Number(attachment.size) <= READ_BYTES_MAX,
      })
    : found;
  const shown = (!isRaw && xml) || text;
  const tools = [
    back,
    (format === "json" || format === "xml" || xml !== undefined) &&
      h(
        "a",
        { href: href("messages", id, { cause, bytes, raw: isRaw ? "" : "1" }) },
        isRaw ? (xml ? "As XML" : "Formatted") : "As it is",
      ),
    button("Download", () => attempt(() => download(request, format))),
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
  return card(attachment ? BYTES_TITLES[attachment.name] : "Body", body, tools);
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

/** @type {(request: {id: string}, format: string) => Promise<void>} */
async function download(request, format) {
  const { body } = await call("Message/GetMessage", { ...request, withBody: true });
  const extension =
    { text: "txt", flat: "txt", x12: "edi", edifact: "edi", bytes: "bin" }[format] ??
    (format || "bin");
  save(`${request.id}.${extension}`, fromBase64(body));
}
