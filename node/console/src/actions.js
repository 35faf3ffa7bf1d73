// An operator's action on one instance or message, and the notice of what has come of it.

import { call, Refusal } from "./api.js";
import { notify } from "./dialogs.js";
import { stateName } from "./words.js";

/** @typedef {"resume" | "suspend" | "terminate" | "upgrade" | "resend" | "republish"} Action */

/** @type {Record<string, number>} */
const STATUSES = { NotFound: 404, Conflict: 409 };

/** A refusal is thrown. @type {(action: Action, id: string, options?: object) => Promise<void>} */
export async function act(action, id, options = {}) {
  const request = { action: `ACTION_${action.toUpperCase()}`, ids: [id], ...options };
  const [result] = (await call("Operator/Act", request)).results;
  if (stateName(result.outcome) === "refused") {
    const reason = result.reason.startsWith(result.code)
      ? result.reason
      : `${result.code}: ${result.reason}`;
    throw new Refusal(STATUSES[result.code] ?? 400, reason);
  }
  notify(...describe(action, result));
  for (const it of result.changes?.variables ?? [])
    notify(`Set ${it.name} = ${it.value} (${it.type})`, "plain");
  for (const remark of result.changes?.remarks ?? []) notify(remark, "warn");
}

/** @type {(action: Action, result: ActResult) => [string, Tone]} */
function describe(action, { id, outcome, reason, newId, changes }) {
  const done = {
    resume: `Resumed ${id}${changes?.newVersion ? ` in version ${changes.newVersion}` : ""}`,
    suspend: `Suspended ${id}`,
    terminate: `Terminated ${id}`,
    upgrade: `Moved ${id} to version ${changes?.newVersion}`,
    resend: `Sent ${id} again, as ${newId}`,
    republish: `Published ${id} again, as ${newId}`,
  }[action];
  const subject = newId ? `The repeat, ${newId},` : id;
  switch (stateName(outcome)) {
    case "unchanged":
      return [`${id} has the newest version already`, "plain"];
    case "suspended":
      return action === "terminate"
        ? [`${id} has not ended. Its compensation failed: ${reason}`, "bad"]
        : [`${subject} was suspended${newId ? "" : " again"}: ${reason}`, "bad"];
    case "pending":
      return action === "terminate"
        ? [`${id} is compensating, and will then end`, "busy"]
        : [`${subject} is on its way, and not yet through${reason && `: ${reason}`}`, "busy"];
    default:
      return [done, "good"];
  }
}
