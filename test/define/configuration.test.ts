import { integer, sqliteTable, text } from "drizzle-orm/sqlite-core";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { bearer, createWorker, source, target } from "../../src/sluice.ts";
import { startSluice } from "../support/harness.ts";
import { reading } from "../support/samples.ts";
import { things } from "../support/things.ts";

describe("a wrong configuration says what to change", () => {
  test("a missing binding is named in the answer", async () => {
    const sluice = await startSluice();
    delete sluice.env.DB;

    expect(await (await sluice.post("readings", reading())).json()).toMatchObject({
      status: 503,
      code: "not_configured",
      detail: expect.stringContaining("bindings.database"),
    });
  });

  const valid = { auth: bearer("T"), schema: z.any(), handle: () => [] };
  const bare = sqliteTable("bare", { k: text().primaryKey(), n: integer() });
  test.each([
    [() => target(things, { key: ["a"] }), /unique index on exactly these/],
    [() => target(things, { key: ["nope"] }), /no column "nope". It has: k, a, b, stamp/],
    [() => target(bare, { key: ["k"], version: "integer" }), /Add `stamp: text\("stamp"\)`/],
    [() => target(bare, { key: ["k"], stamp: "n" }), /nullable text column/],
    [() => target(things, { key: ["k"], version: "date" }), /integer, instant, text/],
    [() => source({ ...valid, auth: undefined }), /or else open\(\)/],
    [() => source({ ...valid, event: { type: "t" } }), /`event` needs `id`/],
    [() => source({ ...valid, headers: ["Authorization"] }), /stores no credentials/],
    [() => source({ ...valid, schemaVersion: { from: "v", current: 2, assume: 1 } }), /version 1/],
    [() => createWorker({ sources: { "My Source": source(valid) } }), /lower-case/],
    [() => createWorker({ sources: { a: valid } }), /made with source/],
  ])("%#", (configure, remedy) => {
    expect(configure).toThrow(remedy);
  });
});
