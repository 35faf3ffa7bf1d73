// Where an order is, why, and what was sent.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import {
  card,
  click,
  dialog,
  eventually,
  follow,
  launch,
  list,
  notice,
  search,
  sees,
  startCluster,
  startShop,
  visit,
} from "./rig.js";

const browser = await launch();
after(() => browser.close());

const RELAY = `application: relay
messages:
  Order: { format: json, promote: { Order: body.order } }
  Shipment: { format: json }
ports:
  in: { receive: api, type: Order }
  carrier: { send: discard, ordered: true }
orchestrations:
  ship:
    steps:
      - { receive: Order, as: order }
      - { construct: Shipment, as: shipment, body: { ship: "\${order.body.order}" } }
      - { send: shipment, port: carrier }
`;

test("one page tells an order's story, and leads to what was sent", async (t) => {
  const shop = await startShop(t);
  const page = await visit(t, browser, shop, "operator");
  await click(page, "Publish a message");
  await page.getByLabel("Body").fill('{"order": "4711", "region": "EU", "total": 5}');
  await click(page, "Publish");
  await follow(notice(page, "good"), /msg_/);
  await shop.pay("4711");
  const story = card(page, "Story");
  await sees(story, "by port shop/carrier");
  await sees(story, "completed");
  const kinds = await story.locator("li strong").allInnerTexts();
  assert.deepEqual([kinds[0], kinds.at(-1)], ["received", "completed"]);

  await follow(story.getByRole("listitem").filter({ hasText: "by port shop/carrier" }), /As sent/);
  await sees(card(page, "As sent"), '"total": 5');
  await click(page, "Send again");
  await click(dialog(page, "Send it again?"), "Send again");
  await sees(story, "as a repeat of");
  await eventually(() => assert.equal(shop.partner.taken.length, 2));
  assert.deepEqual(shop.partner.taken[1], shop.partner.taken[0]);
});

test("on three nodes, over TLS and with a member away, every row says why it waits", async (t) => {
  const [a, , c] = await startCluster(t);
  a.write("app.yaml", RELAY);
  await a.fermata("deploy", "app.yaml", "--patience", "2m");
  await a.fermata("port", "stop", "relay/carrier");
  const files = Array.from({ length: 60 }, (_, order) => `${order}.json`);
  for (const [order, name] of files.entries())
    a.write(name, JSON.stringify({ order: `o${order}` }));
  await a.fermata("publish", "relay/in", ...files);
  await c.kill();

  const page = await visit(t, browser, a, "operator");
  await sees(page, "c is unreachable");
  await follow(page, "Instances");
  await sees(list(page), "50 of 60");
  await sees(list(page).getByRole("row", { name: /completed/ }), "port relay/carrier is stopped");
  await follow(page, "Ports");
  await follow(page.getByRole("row", { name: /carrier/ }), /^60$/);
  await sees(list(page), /port relay\/carrier is stopped; behind msg_/);
  assert.equal(await page.getByLabel("Port", { exact: true }).inputValue(), "relay/carrier");

  await search(page, "7.json");
  await sees(page, "Where is 7.json?");
  await follow(list(page).getByRole("row", { name: / ship / }), /inst_/);
  await sees(page, "Sent, and not yet delivered");
  await follow(page.locator(".banner"), /msg_/);
  await sees(page, "Why it waits");
  await sees(card(page, "Story"), "by port relay/in");

  await follow(page, "Ports");
  await page.getByRole("button", { name: "Start" }).dblclick({ delay: 150 });
  await sees(page.getByRole("row", { name: /carrier/ }), "ready");
  assert.equal(await page.getByRole("dialog").count(), 0);
  await search(page, "o7");
  await follow(list(page).getByRole("row", { name: /consumed/ }), /msg_/);
  const hops = card(page, "Story").getByRole("listitem");
  await sees(hops.filter({ hasText: "by port relay/carrier" }), "delivered");
});
