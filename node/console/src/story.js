// A message's story: its own trail, with those of what it was made from and what was made from it.

import { call } from "./api.js";
import { h } from "./dom.js";
import { card, timeline } from "./parts.js";
import { counted, href, idLink } from "./words.js";

const TRAILS_MAX = 24;
/** More than this around one trail is a batch or a long convoy, and so mostly the stories of others. */
const RELATED_MAX = 60;
export const BYTES_TITLES = { received: "As received", sent: "As sent", answer: "The answer" };

/** @typedef {{hops: Hop[], crowds: string[], isCut: boolean}} Story */

/** The ids that a hop leads to, each with whether what is around that belongs to the story too. @type {(hop: Hop) => [string, boolean][]} */
function leads({ subject, related, relation, sender }) {
  return [
    [subject, true],
    [related, !["batch", "interchange"].includes(relation)],
    [sender, true],
  ];
}

/** @type {(id: string) => Promise<Story>} */
export async function readStory(id) {
  /** @type {Story} */
  const story = { hops: [], crowds: [], isCut: false };
  const [asked, told] = [new Set([id, ""]), new Set()];
  /** @type {[string, boolean][]} */
  let wanted = [[id, true]];
  while (wanted.length > 0) {
    const trails = await Promise.all(
      wanted.map(([id, withRelated]) => call("Message/GetTrail", { id, withRelated })),
    );
    const before = story.hops.length;
    for (const [at, [subject, withRelated]] of wanted.entries()) {
      let { hops, truncated } = trails[at];
      if (hops.filter((it) => it.subject !== subject).length > RELATED_MAX) {
        story.crowds.push(subject);
        ({ hops, truncated } = await call("Message/GetTrail", { id: subject }));
      }
      story.isCut ||= truncated && (withRelated || subject === id);
      story.hops.push(...hops.filter((it) => !told.has(JSON.stringify(it))));
      for (const hop of hops) told.add(JSON.stringify(hop));
    }
    const found = story.hops
      .slice(before)
      .flatMap(leads)
      .filter(([it]) => !asked.has(it) && asked.add(it));
    wanted = found.slice(0, Math.max(0, found.length - (asked.size - TRAILS_MAX)));
    story.isCut ||= wanted.length < found.length;
  }
  // Within one commit, what is older comes first, and an instance ends after all that it sends.
  // The trail by which a message was found may have told of its taking before its arrival.
  const rank = (/** @type {Hop} */ { kind, subject }) =>
    ["completed", "terminated"].includes(kind)
      ? "~"
      : subject.split("_")[1] + (kind === "received" ? "" : "+");
  story.hops.sort(
    (a, b) =>
      Date.parse(a.at) - Date.parse(b.at) || Number(rank(a) > rank(b)) - Number(rank(a) < rank(b)),
  );
  return story;
}

/** What has passed a port, and where to. @type {(hop: Hop) => Content} */
function passage({ subject, address, status, attachments }) {
  const parts = [
    address && h("code", address),
    status !== undefined && h("span", `status ${status}`),
    ...attachments.map(({ name, size, reference }) => {
      const label = `${BYTES_TITLES[name]} (${counted(size, "byte")}${reference ? "" : ", not kept"})`;
      return reference
        ? h("a", { href: href("messages", subject, { bytes: reference }) }, label)
        : h("span", label);
    }),
  ];
  return parts.some(Boolean) && h("p.passage.muted", parts);
}

/** @type {(id: string, story: Story) => Content} */
export function storyCard(id, { hops, crowds, isCut }) {
  const entries = hops.map((hop) => ({
    ...hop,
    title:
      hop.subject === id ? hop.type && `this ${hop.type}` : [hop.type, " ", idLink(hop.subject)],
    more: passage(hop),
  }));
  const crowd = (/** @type {string} */ it) =>
    h(
      "p.foot",
      idLink(it),
      " has to do with too many other messages to tell of here. ",
      h("a", { href: href("search", "", { q: it }) }, "List them"),
    );
  const cut = isCut && h("p.foot", "This is not all of it. Each id leads to more.");
  return hops.length > 0 && card("Story", [timeline(entries), crowds.map(crowd), cut]);
}
