// Single sign-on, against the `oidc-provider` package.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import Provider from "oidc-provider";
import {
  click,
  dialog,
  eventually,
  freeAddress,
  launch,
  scratch,
  sees,
  startNodeAt,
} from "./rig.js";

const browser = await launch();
after(() => browser.close());

const GROUPS = { ann: ["everyone", "shop-team"], bob: ["strangers"] };
const application = (name) => `application: ${name}
messages: { Note: { format: json } }
ports: { ${name}-out: { send: discard, filter: "true" } }`;

async function startProvider(t, redirect, seconds) {
  const address = await freeAddress();
  const client = {
    client_secret: "secret",
    redirect_uris: [redirect],
    grant_types: ["authorization_code", "refresh_token"],
  };
  const provider = new Provider(`http://${address}`, {
    clients: ["fermata", "other"].map((client_id) => ({ ...client, client_id })),
    claims: { profile: ["preferred_username", "groups"], email: ["email"] },
    conformIdTokenClaims: false,
    issueRefreshToken: () => true,
    ttl: { IdToken: seconds },
    findAccount: (_, sub) => ({
      accountId: sub,
      claims: () => ({ sub, preferred_username: `${sub}@example.com`, groups: GROUPS[sub] }),
    }),
  });
  const server = provider.listen(address.split(":")[1], "127.0.0.1");
  t.after(() => server.close().closeAllConnections());
  return provider;
}

/** `seconds` is how long a token lasts. */
async function start(t, seconds) {
  const address = await freeAddress();
  const provider = await startProvider(t, `http://${address}/`, seconds);
  const file = join(scratch(t), "oidc.yaml");
  const groups = {
    everyone: { roles: ["viewer"] },
    "shop-team": { roles: ["operator"], applications: ["shop"] },
  };
  const configure = (client_id) =>
    writeFileSync(
      file,
      JSON.stringify({ issuer: provider.issuer, client_id, client_secret: "secret", groups }),
    );
  configure("fermata");
  const node = await startNodeAt(t, address, ["--oidc", file]);
  for (const name of ["shop", "hr"]) {
    node.write("app.yaml", application(name));
    await node.fermata("deploy", "app.yaml");
  }
  return { ...node, configure };
}

async function signOn(t, node, person, link = "") {
  const page = await browser.newPage();
  t.after(() => page.close());
  // The provider's pages name a font on the internet.
  await page.route(
    (url) => url.hostname !== "127.0.0.1",
    (it) => it.abort(),
  );
  await page.goto(node.url + link);
  await click(page, "Sign in with your organisation's account");
  await page.locator("[name=login]").fill(person);
  await page.locator("[name=password]").fill("any");
  await click(page, "Sign-in");
  await click(page, "Continue");
  return page;
}

const tokenIn = (page) => page.evaluate(() => sessionStorage.getItem("token"));

test("a person's groups give their roles, each in its own applications, and the audit names them", async (t) => {
  const node = await start(t, 3600);
  const page = await signOn(t, node, "ann", "#/ports");
  await sees(page, "Sign out ann@example.com");
  assert.equal(page.url(), `${node.url}#/ports`);
  await click(page.getByRole("row", { name: /shop-out/ }), "Stop");
  await click(dialog(page, "Stop shop/shop-out?"), "Stop");
  await sees(page, "Stopped shop/shop-out");
  assert.match(await node.fermata("audit", "--app", "shop"), /ann@example\.com +stop/);

  const token = await tokenIn(page);
  assert.match(await node.fermata("apps", "--token", token), /hr/);
  await assert.rejects(node.fermata("port", "stop", "hr/hr-out", "--token", token), /Forbidden/);
  await assert.rejects(node.fermata("undeploy", "shop", "--token", token), /role admin/);

  const [header, payload, signature] = token.split(".");
  const encoded = (it) => Buffer.from(JSON.stringify(it)).toString("base64url");
  const claims = JSON.parse(Buffer.from(payload, "base64url"));
  for (const altered of [
    `${header}.${encoded({ ...claims, sub: "eve" })}.${signature}`,
    `${encoded({ alg: "none" })}.${payload}.`,
  ]) {
    await assert.rejects(node.fermata("apps", "--token", altered), /Unauthenticated/);
  }
  node.configure("other");
  await eventually(() =>
    assert.rejects(node.fermata("apps", "--token", token), /not for the `client_id`/),
  );
});

test("a person in no group is told so", async (t) => {
  const page = await signOn(t, await start(t, 3600), "bob");
  await sees(page.getByRole("alert"), "bob@example.com has no role");
});

test("a token that has ended is refused, and the page gets another by itself", async (t) => {
  const node = await start(t, 4);
  const page = await signOn(t, node, "ann");
  await sees(page, "All is well");
  const first = await tokenIn(page);
  await eventually(async () => assert.notEqual(await tokenIn(page), first));
  await assert.rejects(node.fermata("apps", "--token", first), /Expired/);
  await node.fermata("port", "stop", "hr/hr-out");
  await sees(page, "hr/hr-out is stopped");
});
