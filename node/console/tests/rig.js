// Real nodes, a partner for their HTTP ports, and Chromium.

import assert from "node:assert/strict";
import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { promisify } from "node:util";
import { chromium } from "playwright-core";

const binary =
  process.env.FERMATA_BINARY ?? join(import.meta.dirname, "../../../target/debug/fermata");

const PATIENCE_MS = Number(process.env.PATIENCE_MS ?? 120_000);

export const launch = () =>
  chromium.launch({
    executablePath:
      process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
    args: ["--disable-gpu"],
  });

export async function eventually(ask) {
  for (const deadline = Date.now() + PATIENCE_MS; ; await setTimeout(20)) {
    try {
      return await ask();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

export async function freeAddress() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return `127.0.0.1:${port}`;
}

export const tokenOf = (role) => `${role}-0123456789abcdef`;

/** A folder that goes with the test. */
export function scratch(t) {
  const folder = mkdtempSync(join(tmpdir(), "fermata-console-"));
  t.after(() => rmSync(folder, { recursive: true }));
  return folder;
}

/** A node with a token for each role. It ends with the test. */
export async function startNode(t, ...flags) {
  return startNodeAt(t, await freeAddress(), flags);
}

/** With `--tls-cert`, that certificate is its own authority. */
export async function startNodeAt(t, address, flags) {
  const cwd = mkdtempSync(join(tmpdir(), "fermata-console-"));
  const authority = flags.includes("--tls-cert") && flags[flags.indexOf("--tls-cert") + 1];
  const tokens = ["admin", "operator", "viewer", "publisher"].map((role) => [
    role,
    { token: tokenOf(role), roles: [role] },
  ]);
  writeFileSync(join(cwd, "tokens.yaml"), JSON.stringify(Object.fromEntries(tokens)));
  const child = spawn(binary, ["node", "--listen", address, "--tokens", "tokens.yaml", ...flags], {
    cwd,
    stdio: "ignore",
  });
  const ended = once(child, "exit");
  const kill = () => child.kill("SIGKILL") && ended;
  t.after(async () => {
    await kill();
    rmSync(cwd, { recursive: true });
  });
  const url = `${authority ? "https" : "http"}://${address}/`;
  const env = {
    ...process.env,
    FERMATA_SERVER: address,
    FERMATA_TOKEN: tokenOf("admin"),
    ...(authority && { FERMATA_TLS_CA: authority }),
  };
  const fermata = async (...words) =>
    (await promisify(execFile)(binary, words, { cwd, env })).stdout;
  await eventually(() => fermata("status"));
  return {
    url,
    kill,
    fermata,
    write: (name, text) => writeFileSync(join(cwd, name), text),
    async publish(port, body) {
      const response = await fetch(`${url}ports/${port}`, {
        method: "POST",
        headers: { authorization: `Bearer ${tokenOf("publisher")}` },
        body: body.constructor === Object ? JSON.stringify(body) : body,
      });
      assert.equal(response.status, 202);
      return (await response.json()).id;
    },
  };
}

/** `shop.yaml` on two partitions. Its partner answers with `partner.status`, and keeps what it takes. */
export async function startShop(t) {
  const partner = { status: 200, taken: [] };
  const server = createServer(async (request, response) => {
    const body = Buffer.concat(await request.toArray());
    if (partner.status === 200) partner.taken.push(body);
    response.writeHead(partner.status).end();
  }).listen(0, "127.0.0.1");
  t.after(() => server.close().closeAllConnections());
  const node = await startNode(t, "--partitions", "2");
  const url = `http://127.0.0.1:${server.address().port}`;
  await node.fermata("deploy", join(import.meta.dirname, "shop.yaml"), "--set", `partner=${url}`);
  return {
    ...node,
    partner,
    order: (order, region = "EU") => node.publish("shop/orders", { order, region, total: 1200 }),
    pay: (paid) => node.publish("shop/orders", { paid }),
  };
}

/** Signs in at a link. The test fails on a script's error, or a breach of the content security policy. */
export async function visit(t, browser, node, role, link = "", options = {}) {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 }, ...options });
  const faults = [];
  page.setDefaultTimeout(PATIENCE_MS);
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (it) => /Content Security|Trusted/.test(it.text()) && faults.push(it.text()));
  page.on("request", (it) => it.url().includes(new URL(node.url).host) || faults.push(it.url()));
  t.after(async () => {
    await page.close();
    assert.deepEqual(faults, []);
  });
  await page.goto(node.url + link);
  await page.getByLabel("Token").fill(tokenOf(role));
  await page.keyboard.press("Enter");
  return page;
}

export const sees = (scope, text) => scope.getByText(text).first().waitFor();
export const click = (scope, name) => scope.getByRole("button", { name, exact: true }).click();
export const follow = (scope, name) => scope.getByRole("link", { name }).first().click();
export async function search(page, text) {
  await page.getByRole("searchbox").fill(text);
  await page.keyboard.press("Enter");
}
export const card = (page, name) => page.getByRole("region", { name, exact: true });
export const list = (page) => card(page, "Newest first");
export const notice = (page, tone) => page.locator(`.notice.${tone}`);
export const dialog = (page, name) => page.getByRole("dialog", { name, exact: true });
