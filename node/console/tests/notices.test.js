// A notice tells what has come of an action, and is green only if that is what was wanted.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import {
  card,
  click,
  dialog,
  eventually,
  follow,
  launch,
  notice,
  sees,
  seesAllWell,
  startNode,
  startShop,
  visit,
} from "./rig.js";

const browser = await launch();
after(() => browser.close());

const desk = (total) => `application: desk
messages:
  Order: { format: json }
  Quote: { format: json }
ports:
  in: { receive: api, type: Order }
  ask: { receive: api, type: Quote, two_way: true }
orchestrations:
  bill:
    steps:
      - { receive: Order, as: order }
      - { scope: long_running, name: reserve, steps: [{ log: reserved }], compensation: [{ throw: Stuck }] }
      - { name: total, log: "\${${total}}" }
  quote:
    steps:
      - { receive: Quote, as: it }
      - { construct: Quote, as: answer, body: "\${it.body.text}" }
      - { reply: answer, to: it }
`;

async function startDesk(t, orders) {
  const node = await startNode(t, "--partitions", "2");
  node.write("app.yaml", desk("order.body.totl"));
  await node.fermata("deploy", "app.yaml");
  for (let order = 0; order < orders; order++) await node.publish("desk/in", { total: 1 });
  return node;
}

test("resuming a group says that it was suspended again, and an upgrade needs no open page", async (t) => {
  const node = await startDesk(t, 30);
  const page = await visit(t, browser, node, "operator");
  await sees(page, "30 suspended");
  await click(page, "Resume all");
  await click(page, "Resume 30 instances");
  await sees(notice(page, "bad"), "30 instances suspended again");
  assert.equal(await notice(page, "good").count(), 0);

  node.write("app.yaml", desk("order.body.total"));
  await node.fermata("deploy", "app.yaml");
  await page.reload();
  await click(page, "Resume all");
  await page.getByLabel("Move them to the newest version first").check();
  await Promise.all([page.waitForResponse(/StartJob/), click(page, "Resume 30 instances")]);
  await page.close();
  const other = await visit(t, browser, node, "viewer");
  await sees(card(other, "Jobs"), "Resumed 30 instances.");
  await seesAllWell(other);
});

test("an instance whose compensation fails is not said to be terminated", async (t) => {
  const node = await startDesk(t, 1);
  const page = await visit(t, browser, node, "operator");
  await follow(card(page, "Suspended work"), /inst_/);
  await page.getByRole("button", { name: "Resume", exact: true }).dblclick();
  await sees(notice(page, "bad"), "was suspended again");
  await click(page, "Terminate");
  await page.getByLabel("Compensate its completed scopes first").check();
  await click(dialog(page, "Terminate 1 instance?"), "Terminate");
  await sees(notice(page, "bad"), "has not ended. Its compensation failed");
  assert.equal(await page.locator(".notice").count(), 2);
});

test("a corrected request is a new one, and a reply that is cut says so", async (t) => {
  const node = await startDesk(t, 0);
  const page = await visit(t, browser, node, "operator");
  await click(page, "Publish a message");
  await page.getByLabel("Port").selectOption("desk/ask");
  await page.getByLabel("Body").fill("{}");
  await click(page, "Publish");
  await sees(page.getByRole("alert"), "ExpressionError");
  await page.getByLabel("Body").fill(JSON.stringify({ text: "x".repeat(998) }));
  await click(page, "Publish");
  await sees(notice(page, "good"), "the first 400 of 1,000 characters");
});

test("a message with no subscriber is not just published", async (t) => {
  const shop = await startShop(t);
  const page = await visit(t, browser, shop, "operator");
  await click(page, "Publish a message");
  await page.getByLabel("Body").fill('{"order": "1", "region": "US"}');
  await click(page, "Publish");
  await sees(notice(page, "bad"), "is suspended: NoSubscriber");
  await eventually(async () => assert.match(await shop.fermata("track", "1"), /suspended/));
});
