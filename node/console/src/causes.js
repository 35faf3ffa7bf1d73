// Suspended work by cause, and failures that have suspended nothing.

import { h } from "./dom.js";
import { askForAll } from "./jobs.js";
import { badge, button, card } from "./parts.js";
import { ago, figure, href, idLink, linked, sum } from "./words.js";

/** @type {Record<string, string>} */
const ADVICE = {
  DeliveryFailed: "Resume once the other side takes them again. They keep their idempotency keys.",
  DeliveryInDoubt: "Ask the other side whether these arrived. Resuming sends them again.",
  NoSubscriber: "Deploy a subscriber and resume, or open a message and edit it.",
  Unclaimed: "No instance wanted these in time. Resume once one does.",
  ExpressionError:
    "Deploy a correction and resume in the newest version, or open an instance and repair it.",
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

/** @type {(cause: Cause) => string} */
const nameOf = ({ code, kind }) => (kind ? `${code} (${kind})` : code);

/** @type {(cause: Cause) => Content} */
const about = (cause) => [h("strong", nameOf(cause)), ` of ${placeOf(cause)}.`];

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
          h("h3", nameOf(cause), " ", h("span.muted", placeOf(cause))),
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
            [
              sizeOf(cause) > 1 ? "That is the reason of the oldest, " : "",
              idLink(cause.oldest),
              ", ",
              ago(cause.since),
              ". ",
            ],
            Object.hasOwn(ADVICE, cause.code) && ADVICE[cause.code],
          ),
        ),
        mayAct &&
          h(
            "div.actions",
            button("Resume all", () => askForAll(cause, about(cause), "Resume")),
            button("Terminate all", () => askForAll(cause, about(cause), "Terminate"), "danger"),
          ),
      ),
    ),
  );
