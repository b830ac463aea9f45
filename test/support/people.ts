import { integer, sqliteTable, text } from "drizzle-orm/sqlite-core";
import { z } from "zod";
import { bearer, destination, id, once, replySource, source, target } from "../../src/sluice.ts";
import { startSluice } from "./harness.ts";

/** An app with every kind of place in which a person's data may be. */

/** Loses its rows. */
const profiles = sqliteTable("profiles", {
  person: text("person").primaryKey(),
  name: text("name"),
  stamp: text("stamp"),
});

/** Has a foreign key with no cascade, so its rows must go first. */
const addresses = sqliteTable("addresses", {
  id: text("id").primaryKey(),
  person: text("person").references(() => profiles.person),
  stamp: text("stamp"),
});

/** Keeps its rows, which lose all that is personal. */
const bills = sqliteTable("bills", {
  id: text("id").primaryKey(),
  person: text("person"),
  name: text("name").notNull(),
  crmId: text("crm_id"),
  paid: integer("paid"),
  stamp: text("stamp"),
  crmStamp: text("crm_stamp"),
});

const points = sqliteTable("points", { person: text("person").primaryKey(), sum: integer("sum") });

const TABLES = [
  "CREATE TABLE profiles (person text PRIMARY KEY, name text, stamp text)",
  "CREATE TABLE addresses (id text PRIMARY KEY, person text REFERENCES profiles (person), stamp text)",
  "CREATE TABLE bills (id text PRIMARY KEY, person text, name text NOT NULL, crm_id text, paid integer, stamp text, crm_stamp text)",
  "CREATE TABLE points (person text PRIMARY KEY, sum integer)",
];

const profileRows = target(profiles, { key: ["person"], subject: "person", erase: "row" });
const addressRows = target(addresses, { key: ["id"], subject: "person", erase: "row" });
const billRows = target(bills, {
  key: ["id"],
  merge: "columns",
  subject: "person",
  erase: ["name", "crmId"],
});
const crmIds = target(bills, { key: ["id"], stamp: "crmStamp" });
const pointRows = target(points, { key: ["person"], subject: "person", erase: "row" });

const answers = replySource({
  schema: z.object({ call: z.object({ memo: id() }), body: z.object({ id: id() }) }),
  targets: [crmIds],
  handle: ({ call, body }) => [crmIds.update({ id: call.memo, crmId: body.id })],
});
const crm = destination({ url: "CRM_URL", unsigned: true, replies: answers });

/** `switches` stand for changes of the code between deploys. */
export function peopleApp({ switches = { throws: false, hasSubject: true }, ...options } = {}) {
  const common = {
    auth: bearer("INGEST_TOKEN"),
    headers: ["x-note"],
    schema: z.object({
      type: z.string(),
      name: z.string().optional(),
      bill: z.string().optional(),
    }),
    targets: [profileRows, addressRows, billRows, pointRows],
  };
  const event = {
    id: "eventId",
    type: "type",
    entity: "name",
    types: ["joined", "billed", "paid", "moved", "called", "thrown"],
  };
  const handleFor = (person, { type, name, bill }) => {
    if (type === "thrown" || switches.throws) throw new Error(`Nobody is called ${name}.`);
    if (type === "paid") return once(["paid", bill], billRows.update({ id: bill, name, paid: 1 }));
    if (type === "moved") return addressRows.upsert({ id: name, person });
    if (type === "joined")
      return [profileRows.upsert({ person, name }), pointRows.add({ person }, { sum: 1 })];
    const write = billRows.upsert({ id: bill, person, name });
    const call = { path: ["people", name], orderKey: name, name, memo: bill };
    return [write, type === "called" && crm.send({ name }, call)];
  };
  const withPerson = { ...common, schema: common.schema.extend({ person: id() }) };
  return {
    sources: {
      events: source({
        ...withPerson,
        items: "list",
        event,
        subject: switches.hasSubject ? "person" : undefined,
        handle: (item) => handleFor(item.person, item),
      }),
      records: source({
        ...withPerson,
        subject: "person",
        handle: ({ person, name }) => [profileRows.upsert({ person, name })],
      }),
      nested: source({
        ...common,
        items: "entry.*.changes.*",
        event,
        subject: { envelope: "entry.person" },
        handle: (item, { envelope }) => handleFor(envelope.entry.person, item),
      }),
      headed: source({
        ...common,
        event,
        subject: { header: "x-person" },
        handle: (item, { headers }) => handleFor(headers["x-person"], item),
      }),
      cloud: source({
        ...common,
        schema: z.object({ data: withPerson.schema }),
        cloudEvents: true,
        subject: "data.person",
        handle: ({ data }) => handleFor(data.person, data),
      }),
      /** It knows nothing of subjects. */
      renames: source({
        ...common,
        handle: ({ bill, name }) => [billRows.update({ id: bill, name })],
      }),
      answers,
    },
    destinations: { crm },
    ...options,
  };
}

/** The CRM answers with an id made of the name, or as `sluice.crmStatus` says. */
export async function startPeople(options = {}, settings = {}) {
  const secrets = { CRM_URL: "https://crm.test" };
  const sluice = await startSluice(peopleApp(options), {
    tables: TABLES,
    secrets,
    hasBucket: true,
    ...settings,
  });
  const crmCalls = [];
  sluice.outbound = async (request) => {
    const body = await request.text();
    crmCalls.push({ path: new URL(request.url).pathname, body });
    return Response.json({ id: `crm ${body}` }, { status: sluice.crmStatus?.(body) ?? 200 });
  };
  return Object.assign(sluice, { crmCalls });
}

/** Every row of every table, and every object, as text by its place. */
export async function everythingStored(sluice): Promise<Record<string, string[]>> {
  const tables = await sluice.sql(
    "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB '_cf_*'",
  );
  const stored = {};
  const contents = await sluice.database.batch(
    tables.map(({ name }) => sluice.database.prepare(`SELECT * FROM "${name}"`)),
  );
  for (const [at, { name }] of tables.entries()) {
    stored[name] = contents[at].results.map((row) => JSON.stringify(row));
  }
  for (const key of sluice.bucket ? await sluice.objects() : []) {
    stored[key] = [key, await (await sluice.bucket.get(key)).text()];
  }
  return stored;
}

/** Where a text is stored, with a little of what stands around it. */
export async function placesOf(sluice, text: string): Promise<string[]> {
  return Object.entries(await everythingStored(sluice)).flatMap(([place, rows]) =>
    rows
      .filter((row) => row.includes(text))
      .map((row) => `${place}: ${row.slice(Math.max(row.indexOf(text) - 60, 0)).slice(0, 140)}`),
  );
}
