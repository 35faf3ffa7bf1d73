// Lays a document out for reading. It moves tokens and never parses one, so no digit can change.

import { h } from "./dom.js";

/** Beyond this, a body is cut and shown as it is. */
export const SHOWN_CHARS_MAX = 200_000;

const JSON_TOKEN = /"(?:[^"\\]|\\.)*"?|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s{}[\],:"]+/g;
const XML_TOKEN = /<!--.*?-->|<!\[CDATA\[.*?\]\]>|<(?:[^<>"']|"[^"<]*"|'[^'<]*')*>|[^<]+|</gs;

/** @type {(depth: number) => string} */
const newLine = (depth) => `\n${"  ".repeat(Math.max(0, depth))}`;

/** @type {(text: string, format: string) => Content} */
export function formatted(text, format) {
  if (text.length > SHOWN_CHARS_MAX) return text.slice(0, SHOWN_CHARS_MAX);
  return format === "json" ? json(text) : format === "xml" ? xml(text) : text;
}

/** @type {(text: string) => Content} */
function json(text) {
  let depth = 0;
  return (text.match(JSON_TOKEN) ?? []).map((token, at, tokens) => {
    if (token === "{" || token === "[") return token + newLine(++depth);
    if (token === "}" || token === "]") return newLine(--depth) + token;
    if (token === ",") return token + newLine(depth);
    if (token === ":") return ": ";
    if (tokens[at + 1] === ":") return h("span.name", token);
    return token.startsWith('"') ? token : h("span.literal", token);
  });
}

/** Only white space between two tags is changed. @type {(text: string) => Content} */
function xml(text) {
  const isTag = (token = "") => token.startsWith("<") && !token.startsWith("<![");
  const opens = (token = "") => /^<[^/!?]/.test(token) && !token.endsWith("/>");
  const closes = (token = "") => token.startsWith("</");
  const tokens = (text.match(XML_TOKEN) ?? []).filter(
    (token, at, all) => token.trim() || (opens(all[at - 1]) && closes(all[at + 1])),
  );
  let depth = 0;
  return tokens.map((token, at) => {
    if (!isTag(token)) return token;
    if (closes(token)) depth--;
    const before = tokens[at - 1];
    const gap = isTag(before) && !(opens(before) && closes(token)) && newLine(depth);
    if (opens(token)) depth++;
    return [gap, h("span.name", token)];
  });
}
