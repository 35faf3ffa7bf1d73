// Real nodes, a partner for their HTTP ports, and Chromium.

import assert from "node:assert/strict";
import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import http, { createServer } from "node:http";
import https from "node:https";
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

/** A node with a token for each role, or with `RIG=cluster` a member of a cluster that has lost another. */
export async function startNode(t, ...flags) {
  if (process.env.RIG !== "cluster") return startNodeAt(t, await freeAddress(), flags);
  const [first, , last] = await startCluster(t);
  await last.kill();
  await eventually(() => first.fermata("instances"));
  return first;
}

/** The members a, b and c, with four partitions, over TLS. */
export async function startCluster(t) {
  const [certificate, key] = ["cert.pem", "key.pem"].map((it) => join(scratch(t), it));
  const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=node
    -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE`.split(/\s+/);
  execFileSync("openssl", [...request, "-keyout", key, "-out", certificate], { stdio: "ignore" });
  const peers = [];
  for (const name of "abc") peers.push([name, await freeAddress(), await freeAddress()]);
  const list = peers.map(([name, peer]) => `${name}=${peer}`).join();
  const flags = ["--peers", list, "--partitions", "4", "--tls-cert", certificate, "--tls-key", key];
  const start = async ([name, peer, address]) => {
    const node = await startNodeAt(t, address, [...flags, "--name", name, "--peer-listen", peer]);
    await eventually(async () => assert.equal((await send(node, "readyz", "GET")).status, 200));
    return node;
  };
  return Promise.all(peers.map(start));
}

async function send({ url, ca }, path, method, body) {
  const headers = { authorization: `Bearer ${tokenOf("publisher")}` };
  const request = (ca ? https : http).request(url + path, { method, headers, ca, agent: false });
  const [response] = await once(request.end(body), "response");
  return { status: response.statusCode, body: Buffer.concat(await response.toArray()) };
}

/** It ends with the test. With `--tls-cert`, that certificate is its own authority. */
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
  const ca = authority ? readFileSync(authority) : undefined;
  return {
    url,
    ca,
    kill,
    fermata,
    write: (name, text) => writeFileSync(join(cwd, name), text),
    async publish(port, body) {
      const bytes = body.constructor === Object ? JSON.stringify(body) : body;
      const response = await send({ url, ca }, `ports/${port}`, "POST", bytes);
      assert.equal(response.status, 202);
      return JSON.parse(response.body).id;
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
  const page = await browser.newPage({
    viewport: { width: 1440, height: 900 },
    ignoreHTTPSErrors: true,
    ...options,
  });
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

/** With `RIG=cluster`, all is well if the lost member is the only trouble. */
export async function seesAllWell(page) {
  if (process.env.RIG !== "cluster") return sees(page, "All is well");
  const troubles = page.locator(".banner.warn li");
  await eventually(async () =>
    assert.match((await troubles.allInnerTexts()).join("\n"), /^c is unreachable.*$/),
  );
}
