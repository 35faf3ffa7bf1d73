// An operator finds what is stuck, and mends it.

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
  list,
  search,
  sees,
  seesAllWell,
  startShop,
  visit,
} from "./rig.js";

const browser = await launch();
after(() => browser.close());

const count = async (shop, ...words) =>
  (await shop.fermata(...words, "--json")).split("\n").length - 1;
const invoice = (currency, rest = "") =>
  `<Invoice><Currency>${currency}</Currency>${rest}</Invoice>`;

test("from a failing partner to finished instances", async (t) => {
  const shop = await startShop(t);
  const page = await visit(t, browser, shop, "operator");
  await seesAllWell(page);
  shop.partner.status = 503;
  for (const id of ["4711", "4712", "4713"]) {
    await shop.order(id);
    await shop.pay(id);
  }
  await sees(page, "3 suspended, for 1 cause");
  await sees(card(page, "Suspended work"), /carrier: .*503.*3 attempts/);

  await search(page, "4711");
  await follow(list(page), /inst_/);
  await sees(page.locator(".stopped[aria-current=step]"), "carrier");
  await sees(page.locator(".taken > .shape"), "Payment");
  assert.equal(await page.locator(".taken > .shape", { hasText: "reminders" }).count(), 0);
  await sees(card(page, "Timeline"), "large order");
  await sees(card(page, "Variables"), '"region": "EU"');
  const instance = page.url();

  shop.partner.status = 200;
  await follow(page, "Overview");
  await click(page, "Resume all");
  await click(dialog(page, "Resume 3 instances?"), "Resume 3 instances");
  await sees(page, "Resumed 3 instances.");
  await seesAllWell(page);
  await page.goto(instance);
  await sees(page.getByRole("heading", { level: 1 }), "completed");
  await sees(card(page, "Timeline"), "by operator");
  await eventually(async () =>
    assert.equal(await count(shop, "instances", "--state", "completed"), 3),
  );
  assert.equal(shop.partner.taken.length, 3);
});

test("from an unrouted message to its delivery, in the encoding that it came in", async (t) => {
  const shop = await startShop(t);
  const document = (currency) =>
    `<?xml version="1.0" encoding="ISO-8859-1"?>\r\n${invoice(currency, "<Name>Åsa</Name><Total>100.00</Total>")}`;
  await shop.publish("shop/invoices", Buffer.from(document("eur"), "latin1"));
  const page = await visit(t, browser, shop, "operator");
  await follow(card(page, "Suspended work"), /msg_/);
  await sees(
    page,
    `port shop/ledger wants message.properties.Currency == 'EUR', but message.properties.Currency is "eur"`,
  );
  await sees(card(page, "Origin"), "port shop/invoices");
  assert.match(
    await page.locator("pre.body").innerText(),
    /\n {2}<Name>Åsa<\/Name>\n {2}<Total>100\.00</,
  );

  await click(page, "Edit and resume");
  const editor = dialog(page, "Edit and resume");
  await editor.getByLabel("Body").fill("<Invoice>");
  await click(editor, "Resume");
  await sees(editor.getByRole("alert"), "Malformed");
  await editor.getByLabel("Body").fill(document("EUR"));
  await click(editor, "Resume");
  await sees(card(page, "Copies"), "delivered");
  await sees(card(page, "Story"), "by operator with a new body");
  await sees(card(page, "Story"), "by port shop/ledger");
  assert.deepEqual(shop.partner.taken, [Buffer.from(document("EUR"), "latin1")]);
});

test("EDI is shown as XML, or as it is", async (t) => {
  const shop = await startShop(t);
  const set = "ST*820*0001~BPR*<b>~SE*3*0001~";
  await shop.publish("shop/remittances", Buffer.from(set));
  const page = await visit(t, browser, shop, "operator");
  await follow(card(page, "Suspended work"), /msg_/);
  await sees(page.locator("pre.body"), "<BPR01>&lt;b&gt;</BPR01>");
  await follow(page, "As it is");
  await sees(page.locator("pre.body"), set);
});

test("a test message keeps every digit, and is found by its value", async (t) => {
  const shop = await startShop(t);
  const page = await visit(t, browser, shop, "operator", "#/applications/shop");
  const body = '{"paid":"77","sum":100.00,"big":9007199254740993,"of":[1e2,{}]}';
  await click(page, "Publish a message");
  await page.getByLabel("Body").fill(body);
  await click(page, "Publish");
  await sees(card(page, "Map"), "1 held");
  await search(page, "77");
  await follow(list(page), /msg_/);
  await sees(card(page, "Copies"), "mailbox of shop/fulfil, order = 77");
  await sees(card(page, "Story"), "by port shop/archive");
  assert.equal((await page.locator("pre.body").innerText()).replace(/\s/g, ""), body);
  const [download] = await Promise.all([page.waitForEvent("download"), click(page, "Download")]);
  assert.equal(readFileSync(await download.path(), "utf8"), body);

  await shop.order("77");
  await follow(card(page, "Story"), /inst_/);
  await sees(page, "fulfil 77");
});

test("an instance is repaired, skipped or terminated", async (t) => {
  const shop = await startShop(t);
  for (const order of ["a", "b", "c"]) {
    await shop.publish("shop/orders", { order, region: "EU", total: "much" });
  }
  const page = await visit(t, browser, shop, "operator");
  const open = async (order) => {
    await search(page, order);
    await sees(page, `Where is ${order}?`);
    await follow(list(page), /inst_/);
    await sees(page, `fulfil ${order}`);
  };
  await open("a");
  await click(page, "Repair");
  await page.getByRole("textbox", { name: "total", exact: true }).fill("20");
  await click(dialog(page, "Repair and resume"), "Resume");
  await sees(card(page, "Timeline"), "total = ");

  await open("b");
  await click(page, "Skip");
  await click(page, "Skip and resume");
  await sees(page, "waits for a message under order = b");
  await sees(page.locator(".current[aria-current=step]"), "Payment");
  await sees(page.locator(".passed > .shape"), "skipped");
  assert.equal(await page.locator(".taken > .shape", { hasText: "discount" }).count(), 0);

  await open("c");
  await click(page, "Terminate");
  await click(dialog(page, "Terminate 1 instance?"), "Terminate");
  await sees(page, "Why it is terminated");
});

test("terminating a group asks first, and takes no more than it said", async (t) => {
  const shop = await startShop(t);
  await shop.order("1", "US");
  await shop.order("2", "US");
  const page = await visit(t, browser, shop, "operator");
  await sees(page, "2 suspended");
  await click(page, "Terminate all");
  await sees(dialog(page, "Terminate 2 messages?"), "cannot be undone");
  await page.keyboard.press("Enter");
  await page.getByRole("dialog").waitFor({ state: "detached" });
  assert.equal(await count(shop, "messages"), 2);

  await click(page, "Terminate all");
  const late = await shop.order("3", "US");
  await click(page, "Terminate 2 messages");
  await sees(page, "Terminated 2 messages.");
  assert.equal(JSON.parse(await shop.fermata("messages", "--json")).id, late);
});

test("an ordered port names the message that blocks it, and stops and starts", async (t) => {
  const shop = await startShop(t);
  shop.partner.status = 500;
  const first = await shop.publish("shop/invoices", invoice("EUR", "<N>1</N>"));
  await shop.publish("shop/invoices", invoice("EUR", "<N>2</N>"));
  const page = await visit(t, browser, shop, "operator");
  await sees(card(page, "Suspended work"), "DeliveryFailed");
  await follow(page, "shop/ledger");
  const row = page.getByRole("row", { name: /ledger/ });
  await sees(row, /Last error: .*500/);
  await sees(page.getByRole("row", { name: /reminders/ }), "0 connected");
  await click(row, "Stop");
  await click(dialog(page, "Stop shop/ledger?"), "Stop");
  await sees(row, "stopped");

  shop.partner.status = 200;
  await follow(row, /msg_/);
  await sees(page, first);
  await click(page, "Resume");
  await sees(card(page, "Copies"), "queued");
  await page.goBack();
  await click(row, "Start");
  await eventually(() => assert.match(shop.partner.taken.join(), /<N>1<.*<N>2</));
  await sees(row, "ready");
});

test("a question that has been overtaken does nothing", async (t) => {
  const shop = await startShop(t);
  shop.partner.status = 400;
  const id = await shop.publish("shop/invoices", invoice("EUR"));
  const page = await visit(t, browser, shop, "operator", `#/messages/${id}`);
  await sees(page, "Suspended at port shop/ledger");
  await click(page, "Terminate");
  await shop.fermata("port", "stop", "shop/ledger");
  await shop.fermata("resume", id);
  await click(dialog(page, "Terminate 1 copy, at port shop/ledger?"), "Terminate");
  await sees(page.getByRole("alert"), "is not suspended");
  assert.equal(await count(shop, "messages", "--state", "queued"), 1);
});
