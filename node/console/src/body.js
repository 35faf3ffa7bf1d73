// Lays a document out for reading. It moves tokens and never parses one, so no digit can change.

import { h } from "./dom.js";

/** Beyond this, a body is cut and shown as it is. */
export const SHOWN_CHARS_MAX = 200_000;
/** Beyond this it gets no colours, which take an element for each token. */
const COLOURED_CHARS_MAX = 20_000;
const INDENTS_MAX = 24;

const JSON_TOKEN = /"(?:[^"\\]|\\.)*"?|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s{}[\],:"]+/g;
const XML_TOKEN = /<!--.*?-->|<!\[CDATA\[.*?\]\]>|<(?:[^<>"']|"[^"<]*"|'[^'<]*')*>|[^<]+|</gs;

/** @type {(depth: number) => string} */
const newLine = (depth) => `\n${"  ".repeat(Math.min(Math.max(0, depth), INDENTS_MAX))}`;

/** @type {(text: string, format: string) => Content} */
export function formatted(text, format) {
  if (text.length > SHOWN_CHARS_MAX) return text.slice(0, SHOWN_CHARS_MAX);
  const lay = format === "json" ? json : format === "xml" && xml;
  if (!lay) return text;
  return text.length > COLOURED_CHARS_MAX ? lay(text, (_, token) => token).join("") : lay(text, h);
}

/** @typedef {(selector: string, token: string) => Node | string} Paint */

/** @type {(text: string, paint: Paint) => (Node | string)[]} */
function json(text, paint) {
  let depth = 0;
  return (text.match(JSON_TOKEN) ?? []).map((token, at, tokens) => {
    if (token === "{" || token === "[") return token + newLine(++depth);
    if (token === "}" || token === "]") return newLine(--depth) + token;
    if (token === ",") return token + newLine(depth);
    if (token === ":") return ": ";
    if (tokens[at + 1] === ":") return paint("span.name", token);
    return token.startsWith('"') ? token : paint("span.literal", token);
  });
}

/** Only white space between two tags is changed. @type {(text: string, paint: Paint) => (Node | string)[]} */
function xml(text, paint) {
  const isTag = (token = "") => token.startsWith("<") && !token.startsWith("<![");
  const opens = (token = "") => /^<[^/!?]/.test(token) && !token.endsWith("/>");
  const closes = (token = "") => token.startsWith("</");
  const tokens = (text.match(XML_TOKEN) ?? []).filter(
    (token, at, all) => token.trim() || (opens(all[at - 1]) && closes(all[at + 1])),
  );
  let depth = 0;
  return tokens.flatMap((token, at) => {
    if (!isTag(token)) return token;
    if (closes(token)) depth--;
    const before = tokens[at - 1];
    const gap = isTag(before) && !(opens(before) && closes(token)) && newLine(depth);
    if (opens(token)) depth++;
    return [gap || "", paint("span.name", token)];
  });
}
