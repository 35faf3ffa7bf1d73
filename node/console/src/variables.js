// An instance's variable, as it is shown.

import { formatted } from "./body.js";
import { h } from "./dom.js";
import { linked } from "./words.js";

/** Of a value that is cut anyway, the page shows no more than this. */
const CUT_CHARS_MAX = 1024;

/** @type {(text: string) => boolean} */
export function isJson(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** @type {(variable: Variable) => Content} */
export function shown({ value, text, format, truncated }) {
  if (truncated) return `${value.slice(0, CUT_CHARS_MAX).replace(/…$/, "")}…`;
  if (text !== undefined) return [h("span.muted", value), "\n", formatted(text, format)];
  return isJson(value) ? formatted(value, "json") : linked(value);
}
