// How long each page takes to appear with a million instances stored. Give it a release build.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { eventually, launch, startNode, visit } from "./rig.js";

const [BATCHES, ROWS, RUNS] = [20, 50_000, 7];
const DEFINITION = `
application: load
messages:
  Rows: { format: csv }
  Row: { format: json, promote: { Id: body.id } }
ports:
  in: { receive: api, type: Rows, split: body, item_type: Row }
orchestrations:
  job:
    correlations: { id: [Id] }
    steps:
      - { receive: Row, as: row, initialize: id, filter: "!message.properties.Id.endsWith('00')" }
      - { if: "row.body.id.endsWith('1')", then: [{ suspend: look }] }
      - { if: "!row.body.id.endsWith('2')", then: [{ receive: Row, follow: id, filter: "false" }] }`;

const browser = await launch();
after(() => browser.close());

test("pages with a million instances", async (t) => {
  const node = await startNode(t);
  node.write("app.yaml", DEFINITION);
  await node.fermata("deploy", "app.yaml");
  for (let batch = 0; batch <= BATCHES; batch++) {
    const rows = Array.from({ length: ROWS }, (_, row) => `k${batch * ROWS + row + 100}\n`);
    await node.publish("load/in", `id\n${rows.join("")}`);
    await eventually(async () => {
      const { instances, messages } = JSON.parse(await node.fermata("apps", "--json"));
      const settled =
        instances.waiting + instances.suspended + instances.completed + messages.suspended;
      assert.equal(settled, (batch + 1) * ROWS);
    });
  }
  console.log(await node.fermata("apps"));
  const causes = (await node.fermata("causes", "--json")).trim().split("\n").map(JSON.parse);
  const lists = [
    "",
    "?state=waiting",
    "?state=suspended",
    "?state=terminated",
    "?last=5+minutes",
    `?cause=${causes[0].id}`,
  ];
  const links = [
    ...["", "applications/load", "ports", "messages", "search?q=k777777"],
    ...lists.map((query) => `instances${query}`),
    ...[`instances/${causes[0].oldest}`, `messages/${causes[1].oldest}`],
  ];
  const page = await visit(t, browser, node, "viewer", "#/search");
  await page.getByRole("searchbox").waitFor();
  for (const link of links) {
    const times = [];
    for (let run = 0; run < RUNS; run++) {
      await page.evaluate(show, "#/search?q=");
      times.push(Math.round(await page.evaluate(show, `#/${link}`)));
    }
    console.log(
      `#/${link}: first ${times[0]} ms, slowest ${Math.max(...times)}, median ${times.sort((a, b) => a - b)[RUNS >> 1]}`,
    );
  }
});

/** In the browser: the time from following a link to the frame after its page is there. */
async function show(link) {
  const started = performance.now();
  location.hash = link;
  while (document.querySelector(".page").dataset.key !== link)
    await new Promise(requestAnimationFrame);
  await new Promise(requestAnimationFrame);
  return performance.now() - started;
}
