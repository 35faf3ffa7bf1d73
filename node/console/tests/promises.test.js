// What holds on every page.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import {
  card,
  click,
  follow,
  freeAddress,
  launch,
  sees,
  startNode,
  startShop,
  tokenOf,
  visit,
} from "./rig.js";

const browser = await launch();
after(() => browser.close());

test("markup in a body, a name or a reason stays text", async (t) => {
  const markup = "<img src=x onerror=alert(1)><b id=bold>b</b>";
  const node = await startNode(t);
  const steps = [
    {
      receive: "Note",
      as: "note",
      initialize: "text",
      filter: `message.body.wanted || '${markup}' == ''`,
    },
    { name: markup, suspend: markup },
  ];
  const definition = {
    application: "notes",
    messages: { Note: { format: "json", promote: { Text: "body.text" } } },
    ports: { in: { receive: "api" } },
    orchestrations: { read: { correlations: { text: ["Text"] }, steps } },
  };
  node.write("notes.yaml", JSON.stringify(definition));
  await node.fermata("deploy", "notes.yaml");
  await node.publish("notes/in", { text: markup, wanted: true });
  const message = await node.publish("notes/in", { text: markup, wanted: false });
  const { id } = JSON.parse(await node.fermata("instances", "--json"));

  const page = await visit(t, browser, node, "operator");
  const escaped = encodeURIComponent(markup);
  const links = [
    "",
    "instances",
    "messages",
    "applications/notes",
    "applications/notes?orchestration=read",
  ];
  for (const link of [
    ...links,
    `instances/${id}`,
    `messages/${message}`,
    `search?q=${escaped}`,
    `instances?app=${escaped}`,
  ]) {
    await page.goto(`${node.url}#/${link}`);
    await sees(page.locator(`.page[data-key="#/${link}"]`), "<img src=x");
    assert.equal(await page.locator("main img, #bold").count(), 0, link);
  }
  const policy = (await fetch(node.url)).headers.get("content-security-policy");
  assert.match(policy, /default-src 'none'; script-src 'self';.*require-trusted-types-for/);
});

test("a viewer sees all and cannot act, and a publisher cannot sign in", async (t) => {
  const shop = await startShop(t);
  await shop.order("1");
  const message = await shop.order("2", "US");
  const { id } = JSON.parse(await shop.fermata("instances", "--json"));
  const page = await visit(t, browser, shop, "viewer");
  const pages = {
    "": "NoSubscriber",
    ports: "ledger",
    "applications/shop": "Map",
    [`instances/${id}`]: "Timeline",
    [`messages/${message}`]: "Copies",
  };
  for (const [link, text] of Object.entries(pages)) {
    await page.goto(`${shop.url}#/${link}`);
    await sees(page.locator(`.page[data-key="#/${link}"]`), text);
    assert.deepEqual(
      (await page.locator("main button").allInnerTexts()).filter((it) => it !== "Download"),
      [],
    );
  }
  const refused = await fetch(`${shop.url}fermata.v1.MessageService/TerminateMessage`, {
    method: "POST",
    headers: { authorization: `Bearer ${tokenOf("viewer")}` },
    body: JSON.stringify({ id: message }),
  });
  assert.equal(refused.status, 403);

  await click(page, "Sign out viewer");
  await page.getByLabel("Token").fill(tokenOf("publisher"));
  await click(page, "Sign in");
  await sees(page.getByRole("alert"), "needs the role viewer");
});

test("a paused node gives its cause and its next attempt", async (t) => {
  const addresses = { a: await freeAddress(), b: await freeAddress() };
  const peers = Object.entries(addresses)
    .map((it) => it.join("="))
    .join();
  const start = (name) =>
    startNode(
      t,
      "--name",
      name,
      "--peer-listen",
      addresses[name],
      "--peers",
      peers,
      "--pause-initial",
      "30m",
    );
  const [a, b] = [await start("a"), await start("b")];
  const page = await visit(t, browser, a, "operator");
  await sees(page, "All is well");
  await sees(page, "Nothing is deployed yet");
  await b.kill();
  await sees(page, "a is paused: no partition has had a quorum for ");
  await sees(page, /Attempt 1 to restart is due in 2\d minutes/);
  await sees(card(page, "Nodes").getByRole("row", { name: /^b/ }), "unreachable");
  await follow(page, "Instances");
  await sees(page, "Not available");
  await sees(page, "a is paused");
  await a.kill();
  await sees(page, "No connection");
});

test("it works by keyboard, and the focus outlasts a refresh", async (t) => {
  const shop = await startShop(t);
  await shop.order("4711");
  const page = await visit(t, browser, shop, "operator");
  const tabTo = async (name) => {
    for (
      let left = 50;
      !name.test(await page.evaluate(() => document.activeElement.textContent));
      left--
    ) {
      assert.ok(left, `${name} cannot be reached`);
      await page.keyboard.press("Tab");
    }
  };
  await sees(page, "All is well");
  await page.keyboard.press("/");
  await page.keyboard.type("47");
  await shop.order("1", "US");
  await sees(page, "Needs attention");
  await page.keyboard.type("11\n");
  await sees(page, "Where is 4711?");
  await tabTo(/^inst_/);
  await page.keyboard.press("Enter");
  await sees(page, "fulfil 4711");
  await tabTo(/^Terminate$/);
  await page.keyboard.press("Enter");
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await sees(page, "Why it is terminated");
});

test("a link opens the same list in another tab, in that tab's theme", async (t) => {
  const shop = await startShop(t);
  for (let order = 0; order < 52; order++) await shop.order(`o${order}`);
  const page = await visit(t, browser, shop, "viewer", "#/instances");
  await follow(page, "waiting");
  await page.locator("[aria-current]", { hasText: "waiting" }).waitFor();
  await follow(page, "last hour");
  await page.locator("[aria-current]", { hasText: "last hour" }).waitFor();
  await follow(page, "Next page");
  await sees(page, "First page");

  const other = await visit(t, browser, shop, "viewer", new URL(page.url()).hash, {
    colorScheme: "dark",
  });
  await sees(other, "First page");
  const keys = (it) => it.locator("tbody td:nth-child(3)").allInnerTexts();
  assert.equal((await keys(other)).length, 2);
  assert.deepEqual(await keys(other), await keys(page));
  const ground = (it) => it.evaluate(() => getComputedStyle(document.body).backgroundColor);
  assert.notEqual(await ground(other), await ground(page));
  await click(other, "Theme");
  assert.equal(await ground(other), await ground(page));
});
