// Suspended work by cause, the actions on a whole group, and failures that have suspended nothing.

import { call, explain, isRefusal } from "./api.js";
import { ask, checkbox, notify } from "./dialogs.js";
import { h } from "./dom.js";
import { badge, button, card } from "./parts.js";
import { ago, counted, figure, href, idLink, linked, sum } from "./words.js";

/** @type {Record<string, string>} */
const ADVICE = {
  DeliveryFailed: "Resume once the other side takes them again. They keep their idempotency keys.",
  DeliveryInDoubt: "Ask the other side whether these arrived. Resuming sends them again.",
  NoSubscriber: "Deploy a subscriber and resume, or open a message and edit it.",
  Unclaimed: "No instance wanted these in time. Resume once one does.",
  ExpressionError: "Open an instance and repair its variables, or skip the step.",
  InvalidMessage: "Open one, edit it and resume.",
  Malformed: "Open a message, edit it and resume.",
  Unrecognised: "Deploy a type that fits and resume, or open a message and edit it.",
  FileGrew: "A file was taken before its writer had finished. Open each, and read what was sent.",
  DeliveryFailing: "For a long outage, stop the port, so that its messages keep their retries.",
  FolderFailed: "The port tries again by itself.",
  FileStuck: "The port tries again by itself, and takes other files meanwhile.",
  FileOpen: "See whether its writer has stalled. Other files are taken meanwhile.",
  NoWorker: "Start a worker. The messages wait for it.",
  VersionUnreadable: "Deploy the application again, or go back to the release that ran it.",
};

/** A `NoSubscriber` has one for each subscription that nearly took it, the nearest first. @type {(reason: string) => string[]} */
export const clauses = (reason) =>
  reason.startsWith("NoSubscriber")
    ? reason.split(/; (?=port \S+\/|\S+\/\S+ \(|and others$)/)
    : [reason];

/** @type {(cause: Cause) => number} */
export const sizeOf = (cause) => sum(cause.instances, cause.messages);

/** @type {(cause: Cause) => "instance" | "message"} */
const nounOf = (cause) => (Number(cause.instances) ? "instance" : "message");

/** @type {(cause: Cause) => string} */
const placeOf = ({ place, subject, instances }) =>
  Number(instances)
    ? `${place}${subject && `, at ${subject}`}`
    : `${subject && `${subject} at `}${place}`;

/** @type {(cause: Cause) => boolean} */
export const hasWork = (cause) => sizeOf(cause) > 0;

/** The causes that have suspended nothing, if there are any. @type {(causes: Cause[]) => Content} */
export function failureCard(causes) {
  const items = causes
    .filter((it) => !hasWork(it))
    .map(({ id, code, place, reason, since }) =>
      h(
        "li",
        { "data-key": id },
        h("div", badge("failing")),
        h(
          "div",
          h("h3", code, " ", h("span.muted", place)),
          h("p.reason", reason.slice(code.length + 1)),
          h(
            "p.muted",
            !!since && ["Began ", ago(since), ". "],
            Object.hasOwn(ADVICE, code) && ADVICE[code],
          ),
        ),
      ),
    );
  return items.length > 0 && card("Failing", h("ul.causes", items));
}

/** @type {(causes: Cause[], mayAct: boolean) => Node} */
export const causeList = (causes, mayAct) =>
  h(
    "ul.causes",
    causes.map((cause) =>
      h(
        "li",
        { "data-key": cause.id },
        h(
          "a.size",
          { href: href(`${nounOf(cause)}s`, "", { cause: cause.id }) },
          h("strong", figure(sizeOf(cause))),
          ` ${nounOf(cause)}${sizeOf(cause) === 1 ? "" : "s"}`,
        ),
        h(
          "div",
          h("h3", cause.code, " ", h("span.muted", placeOf(cause))),
          h(
            "p.reason",
            linked(
              clauses(cause.reason)
                .slice(0, 2)
                .join("; ")
                .slice(cause.code.length + 1),
            ),
          ),
          h(
            "p.muted",
            ["Oldest ", idLink(cause.oldest), ", ", ago(cause.since), ". "],
            Object.hasOwn(ADVICE, cause.code) && ADVICE[cause.code],
          ),
        ),
        mayAct &&
          h(
            "div.actions",
            button("Resume all", () => askForAll(cause, "Resume")),
            button("Terminate all", () => askForAll(cause, "Terminate"), "danger"),
          ),
      ),
    ),
  );

/** @type {(cause: Cause, verb: "Resume" | "Terminate") => void} */
function askForAll(cause, verb) {
  const [noun, size, isDestructive] = [nounOf(cause), sizeOf(cause), verb === "Terminate"];
  const progress = h("progress", { max: size, value: 0, hidden: true });
  const loss = noun === "instance" ? "They end where they are." : "They are discarded.";
  const body = [
    h("p", h("strong", cause.code), ` of ${placeOf(cause)}.`),
    h(
      "p",
      isDestructive ? `${loss} This cannot be undone.` : "They are tried again, oldest first.",
    ),
    isDestructive &&
      noun === "instance" &&
      checkbox("compensate", "Compensate their completed scopes first"),
    progress,
  ];
  const title = `${verb} ${counted(size, noun)}?`;
  // A second try, after a failure, goes on with what is left of the count.
  const seen = new Set();
  ask({ title, body, verb: title.slice(0, -1), isDestructive }, async (form, closed) => {
    progress.hidden = false;
    const options = form.has("compensate") ? { compensate: true } : {};
    const outcome = { done: 0, again: 0, failed: 0, why: "" };
    try {
      for await (const id of members(cause)) {
        if (closed.aborted || seen.add(id).size > size) break;
        await steer(verb, noun, { id, cause: cause.id, ...options }, outcome);
        progress.setAttribute("value", String(seen.size));
      }
    } finally {
      const { done, again, failed, why } = outcome;
      const text = [
        `${verb}d ${counted(done, noun)}.`,
        again ? `${figure(again)} suspended again.` : "",
        failed ? `${figure(failed)} left alone: ${why}` : "",
      ];
      notify(text.join(" ").trim(), again || failed ? "warn" : "good");
    }
  });
}

/**
 * One bad item does not stop the rest, but a node that cannot act does.
 * @param {"Resume" | "Terminate"} verb
 * @param {"instance" | "message"} noun
 * @param {object} request
 * @param {{done: number, again: number, failed: number, why: string}} outcome
 */
async function steer(verb, noun, request, outcome) {
  try {
    const answer = await call(
      noun === "instance" ? `Instance/${verb}Instance` : `Message/${verb}Message`,
      request,
    );
    outcome.done++;
    if ("reason" in answer && answer.reason) outcome.again++;
  } catch (error) {
    if (!isRefusal(error, 400, 403, 404, 409)) throw error;
    outcome.failed++;
    outcome.why = explain(error);
  }
}

/** Without those that have joined since `cause` was read. @param {Cause} cause */
async function* members(cause) {
  let pageToken = "";
  do {
    const list = nounOf(cause) === "instance" ? "Instance/ListInstances" : "Message/ListMessages";
    const page = await call(list, { cause: cause.id, pageToken });
    const items =
      "instances" in page
        ? page.instances.map(({ id, updatedAt }) => ({ id, since: updatedAt }))
        : page.messages;
    const known = items.filter((it) => Date.parse(it.since) <= Date.parse(cause.latest));
    yield* new Set(known.map((it) => it.id));
    pageToken = page.nextPageToken;
  } while (pageToken);
}
