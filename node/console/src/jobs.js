// Work on all members of a cause. A node does it, so it goes on if the page is closed.

import { call } from "./api.js";
import { ask, attempt, checkbox, notify } from "./dialogs.js";
import { h } from "./dom.js";
import { badge, button, card, table } from "./parts.js";
import { ago, counted, figure, linked, stateName, sum } from "./words.js";

const WATCH_MS = 250;
const SHOWN_MAX = 5;

/** @type {(job: Job) => boolean} */
const isRunning = (job) => stateName(job.state) === "running";

/** @type {(cause: Cause, about: Content, verb: "Resume" | "Terminate") => void} */
export function askForAll(cause, about, verb) {
  const [ofInstances, isDestructive] = [Number(cause.instances) > 0, verb === "Terminate"];
  const loss = ofInstances ? "They end where they are." : "They are discarded.";
  const body = [
    h("p", about),
    h(
      "p",
      isDestructive ? `${loss} This cannot be undone.` : "They are tried again, oldest first.",
    ),
    ofInstances &&
      (isDestructive
        ? checkbox("compensate", "Compensate their completed scopes first")
        : checkbox("upgrade", "Move them to the newest version first")),
  ];
  const title = `${verb} ${counted(sum(cause.instances, cause.messages), ofInstances ? "instance" : "message")}?`;
  ask({ title, body, verb: title.slice(0, -1), isDestructive }, async (form) => {
    const options = { compensate: form.has("compensate"), upgrade: form.has("upgrade") };
    const act = { action: `ACTION_${verb.toUpperCase()}`, cause: cause.id, ...options };
    watch((await call("Operator/StartJob", { act, until: cause.latest })).job.id);
    dispatchEvent(new Event("stale"));
  });
}

/** Gives notice when a job has ended. @type {(id: string) => Promise<void>} */
async function watch(id) {
  for (let misses = 0; misses < 60_000 / WATCH_MS; ) {
    await new Promise((resolve) => setTimeout(resolve, WATCH_MS));
    const job = (await call("Operator/ListJobs").catch(() => undefined))?.jobs.find(
      (it) => it.id === id,
    );
    if (job && !isRunning(job)) return notify(outcome(job), toneOf(job));
    misses = job ? 0 : misses + 1;
  }
  notify("How the job has ended is not known. See what is still suspended.", "warn");
}

/** @type {(job: Job) => string} */
function outcome({
  action,
  state,
  ofInstances,
  done,
  pending,
  suspended,
  unchanged,
  refused,
  reason,
}) {
  const [isResume, noun] = [stateName(action) === "resume", ofInstances ? "instance" : "message"];
  /** @type {[Count, (some: string) => string][]} */
  const parts = [
    [done, (some) => `${isResume ? "Resumed" : "Terminated"} ${some}.`],
    [
      pending,
      (some) =>
        `${some} ${isResume ? "had yet to get through when the job ended" : "still compensating"}.`,
    ],
    [suspended, (some) => `${some} ${isResume ? "suspended again" : "suspended in compensation"}.`],
    [unchanged, (some) => `${some} had moved on.`],
    [refused, (some) => `${some} refused.`],
  ];
  const told = parts
    .filter(([count]) => Number(count))
    .map(([count, say]) => say(counted(count, noun)));
  const end = { cancelled: "It was cancelled.", failed: "It has failed." }[stateName(state)];
  return [...(told.length ? told : ["Nothing was changed."]), end, reason]
    .filter(Boolean)
    .join(" ");
}

/** @type {(job: Job) => Tone} */
function toneOf({ state, done, pending, suspended, refused }) {
  const hasTrouble = sum(suspended, refused) > 0 || stateName(state) === "failed";
  if (hasTrouble) return sum(done, pending) ? "warn" : "bad";
  if (Number(pending)) return "busy";
  return Number(done) && stateName(state) === "finished" ? "good" : "plain";
}

/** The jobs that run, and the latest that have ended. @type {(mayAct: boolean, application?: string) => Promise<Content>} */
export async function jobCard(mayAct, application) {
  const { jobs } = await call("Operator/ListJobs");
  const shown = jobs
    .filter((it) => !application || it.application === application)
    .toReversed()
    .filter((it, at) => at < SHOWN_MAX || isRunning(it));
  /** @type {(job: Job) => Content} */
  const progress = ({ id, total, done, pending, suspended, unchanged, refused }) => {
    const value = sum(done, pending, suspended, unchanged, refused);
    const cancel = async () => {
      await call("Operator/CancelJob", { id });
    };
    return h(
      "div.progress",
      h("progress", { max: total, value, "aria-label": "Progress" }),
      `${figure(value)} of ${figure(total)}`,
      mayAct && button("Cancel", () => attempt(cancel)),
    );
  };
  const columns = table(shown, (it) => it.id, {
    Job: (it) => [badge(it.action, isRunning(it) ? "busy" : toneOf(it)), " ", it.description],
    By: (it) => it.by,
    When: (it) => ago(it.updatedAt),
    Outcome: (it) => (isRunning(it) ? progress(it) : h("p.why", linked(outcome(it)))),
  });
  return shown.length > 0 && card("Jobs", columns);
}
