// A Worker that leaves the example app with work in every state, and answers with a dump of it.

import { options } from "../../src/app/options.ts";
import { failing, passThrough } from "../support/bindings.ts";
import { writes } from "../support/calls.ts";
import { Driver } from "../support/driver.ts";
import { changed, created, deleted, reading, readings } from "../support/samples.ts";
import { SECRETS } from "./format.ts";
import { secondApp } from "./second-app.ts";
import { playSecond } from "./second-scene.ts";

const REASON = { reason: "for the dump" };

async function play(sluice: Driver) {
  const calls = [];
  sluice.outbound = async (request) => {
    calls.push({ key: request.headers.get("idempotency-key"), body: await request.text() });
    return new Response("later", { status: 503 });
  };
  const ids = {};
  ids.dead = await sluice.send("readings", [reading(0, { value: -1 }), reading(50)]);
  sluice.intercept = failing(writes("readings"), { times: Number.POSITIVE_INFINITY });
  await sluice.runFor(40 * 60_000);
  sluice.intercept = passThrough;

  ids.keyed = await sluice.send("readings", readings(3), { "idempotency-key": "hour-1" });
  ids.partial = await sluice.send("readings", { records: [reading(3), { value: "wrong" }] });
  ids.paid = await sluice.send("purchases", [created("p1"), changed("p1", 12, "paid")]);
  ids.deleted = await sluice.send("purchases", deleted("p2", 9));
  ids.waiting = await sluice.send("purchases", changed("p3", 2, "shipped"));
  await sluice.drain();
  await sluice.tick();

  const lines = [reading(60), reading(61)].map((item) => JSON.stringify(item)).join("\n");
  ids.queued = await sluice.send("readings", lines);
  await sluice.admin("/v1/admin/replays", { mode: "rebuild", source: "purchases", ...REASON });
  await sluice.admin("/v1/admin/pause", { kind: "source", name: "github", ...REASON });

  const receipts = {};
  for (const [name, id] of Object.entries(ids)) receipts[name] = await sluice.receipt(id);
  return { now: sluice.now, receipts, calls, messages: sluice.queues.messages };
}

async function dump(sluice: Driver, binding = "DB") {
  const sql = (query) => sluice.sqlIn(binding, query);
  const objects = await sql(`
    SELECT type, name, sql FROM sqlite_schema
    WHERE sql IS NOT NULL AND name NOT GLOB '_cf_*'
    ORDER BY rowid`);
  const statements = objects.filter(({ name }) => name !== "sqlite_sequence").map(({ sql }) => sql);
  for (const { name } of objects.filter(({ type }) => type === "table")) {
    if (name === "sqlite_sequence") continue;
    const columns = (await sql(`PRAGMA table_info(${name})`)).map((column) => column.name);
    const cells = columns.map((column) => `quote("${column}")`).join(" || ', ' || ");
    const rows = await sql(`SELECT ${cells} AS cells FROM ${name}`);
    statements.push(...rows.map((row) => `INSERT INTO ${name} VALUES (${row.cells})`));
  }
  return statements;
}

export default {
  async fetch(_request, env) {
    const sluice = new Driver(env.DB, options, { secrets: SECRETS });
    const first = { ...(await play(sluice)), statements: await dump(sluice) };
    const other = new Driver(env.SECOND, secondApp, {
      secrets: SECRETS,
      bucket: env.PAYLOADS,
      otherDatabases: { DB_2: env.SECOND_2 },
    });
    const scene = await playSecond(other);
    const databases = { DB: await dump(other), DB_2: await dump(other, "DB_2") };
    return Response.json({ ...first, second: { ...scene, databases } });
  },
};
