// Repairs, and two operators at one piece of work.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";
import {
  card,
  click,
  dialog,
  eventually,
  follow,
  launch,
  sees,
  startNode,
  startShop,
  visit,
} from "./rig.js";

const browser = await launch();
after(() => browser.close());

const DESK = `application: desk
messages:
  Order: { format: json }
  Bill: { format: json }
ports:
  in: { receive: api, type: Order }
  out: { send: discard }
orchestrations:
  bill:
    steps:
      - { receive: Order, as: order }
      - set: { n: "\${order.body.n}", note: "\${order.body.note}" }
      - { construct: Bill, as: bill, body: { total: "\${n * 2}" } }
      - log: billed \${bill.body.total}
`;

/** A node with one instance, suspended at its `construct`, and the link to that. */
async function startDesk(t, note = "") {
  const node = await startNode(t);
  node.write("app.yaml", DESK);
  await node.fermata("deploy", "app.yaml");
  await node.publish("desk/in", { n: "four", note });
  const list = () => node.fermata("instances", "--state", "suspended", "--json");
  const { id } = await eventually(async () => JSON.parse(await list()));
  return [node, `#/instances/${id}`];
}

const box = (page, name) => page.getByRole("textbox", { name, exact: true });

test("a second edit of a message is refused, and keeps its text", async (t) => {
  const shop = await startShop(t);
  const invoice = (currency) => `<Invoice><Currency>${currency}</Currency></Invoice>`;
  const link = `#/messages/${await shop.publish("shop/invoices", invoice("NOK"))}`;
  const editors = [];
  for (const currency of ["SEK", "EUR"]) {
    const page = await visit(t, browser, shop, "operator", link);
    await click(page, "Edit and resume");
    editors.push(dialog(page, "Edit and resume"));
    await editors.at(-1).getByLabel("Body").fill(invoice(currency));
  }
  const [first, second] = editors;
  await click(first, "Resume");
  await sees(first.page(), "was suspended again");
  await click(second, "Resume");
  await sees(second.getByRole("alert"), "Another operator has changed it");
  await sees(second.locator("pre"), "SEK");
  assert.equal(await second.getByLabel("Body").inputValue(), invoice("EUR"));
  assert.deepEqual(shop.partner.taken, []);

  await second.getByLabel("Save my edit over theirs").check();
  await click(second, "Resume");
  await eventually(() => assert.deepEqual(shop.partner.taken.map(String), [invoice("EUR")]));
});

test("a second repair is refused, and a string can become a number", async (t) => {
  const [node, link] = await startDesk(t, "12");
  const pages = [];
  for (const value of ["five", "4"]) {
    pages.push(await visit(t, browser, node, "operator", link));
    await click(pages.at(-1), "Repair");
    await box(pages.at(-1), "n").fill(value);
  }
  await box(pages[1], "note").fill("12");
  const [first, second] = pages.map((page) => dialog(page, "Repair and resume"));
  await click(first, "Resume");
  await sees(pages[0], 'Set n = "five" (string)');
  await click(second, "Resume");
  await sees(second.getByRole("alert"), "Another operator has changed it");
  await second.getByLabel("Save my edit over theirs").check();
  await click(second, "Resume");
  await sees(pages[1], "Set n = 4 (int)");
  await sees(pages[1], "Set note = 12 (int)");
  await sees(card(pages[1], "Timeline"), "billed 8");
});

test("what is too large to show can be fetched, and a missing message supplied", async (t) => {
  const note = "x".repeat(70_000);
  const [node, link] = await startDesk(t, note);
  const page = await visit(t, browser, node, "operator", link);
  await sees(card(page, "Variables"), "Its body of 70,022 bytes is not shown here");
  const download = page.waitForEvent("download");
  await click(page, "Download all of it");
  assert.equal(JSON.parse(readFileSync(await (await download).path(), "utf8")), note);
  await follow(page, "Open the message");
  await sees(card(page, "Body"), "four");
  await follow(card(page, "Copies"), /inst_/);

  await click(page, "Repair");
  assert.equal(await box(page, "note, which can only be replaced whole").inputValue(), "");
  await box(page, "bill").fill('{"total": 9}');
  await page.getByLabel(/^Skip construct/).check();
  await click(dialog(page, "Repair and resume"), "Resume");
  await sees(card(page, "Timeline"), "billed 9");
});
