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
  await sees(page, /Attempt 1 to restart is due in [23]\d minutes/);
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
  await sees(page, "Previous page");

  const other = await visit(t, browser, shop, "viewer", new URL(page.url()).hash, {
    colorScheme: "dark",
  });
  await sees(other, "Previous page");
  const keys = (it) => it.locator("tbody td:nth-child(3)").allInnerTexts();
  assert.equal((await keys(other)).length, 2);
  assert.deepEqual(await keys(other), await keys(page));
  assert.deepEqual(await keys(other), ["o1", "o0"]);
  await follow(page, "Previous page");
  await sees(page, "50 of 52");
  const ground = (it) => it.evaluate(() => getComputedStyle(document.body).backgroundColor);
  assert.notEqual(await ground(other), await ground(page));
  await click(other, "Theme");
  assert.equal(await ground(other), await ground(page));
});

test("a wrong link says what is wrong, and the search box follows the link", async (t) => {
  const shop = await startShop(t);
  const page = await visit(t, browser, shop, "viewer", "#/instances?state=bogus");
  await sees(page, 'the state "bogus". Choose among running');
  await page.goto(`${shop.url}#/search?q=4711`);
  await page.reload();
  await sees(page, "Nothing was found");
  assert.equal(await page.getByRole("searchbox").inputValue(), "4711");
  await page.getByRole("searchbox").fill("4712");
  await follow(page, "Ports");
  await sees(page, "Send ports");
  assert.equal(await page.getByRole("searchbox").inputValue(), "");
  await page.goBack();
  await sees(page, "Where is 4711?");
  assert.equal(await page.getByRole("searchbox").inputValue(), "4711");
});

test("on a phone the ports' buttons are in sight, and faint text can be read in both themes", async (t) => {
  const shop = await startShop(t);
  const page = await visit(t, browser, shop, "operator", "#/ports", {
    viewport: { width: 375, height: 700 },
  });
  await sees(page, "Send ports");
  for (const button of await page.getByRole("button", { name: "Stop" }).all()) {
    const { x, width } = await button.boundingBox();
    assert.ok(x >= 0 && x + width <= 375, `a button is at ${x}`);
  }
  const luminance = async (name) => {
    const colour = await page.evaluate((name) => {
      document.body.style.outlineColor = `var(--${name})`;
      return getComputedStyle(document.body).outlineColor;
    }, name);
    const [r, g, b] = colour.match(/\d+/g).map((it) => ((it / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  for (const colorScheme of ["light", "dark"]) {
    await page.emulateMedia({ colorScheme });
    for (const ground of ["ground", "surface", "sunken"]) {
      const pair = [await luminance("faint"), await luminance(ground)];
      assert.ok(Math.max(...pair) / Math.min(...pair) >= 4.5, `${colorScheme} ${ground}`);
    }
  }
});

test("a chart draws no history from before its node started", async (t) => {
  const shop = await startShop(t);
  await shop.pay("1");
  const page = await visit(t, browser, shop, "viewer");
  const line = card(page, "Backlog").locator("path.line").first();
  await line.waitFor({ state: "attached" });
  assert.ok(Number((await line.getAttribute("d")).match(/[\d.]+/)[0]) > 450);
  await sees(card(page, "Backlog"), /^since /);
});
