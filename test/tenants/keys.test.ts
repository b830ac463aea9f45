import { expect, test } from "vitest";
import { options } from "../../src/app/options.ts";
import { passThrough } from "../support/bindings.ts";
import { startSluice } from "../support/harness.ts";
import { reading } from "../support/tenants.ts";

const change = { reason: "It leaked" };

const withoutDatabase = (call, proceed) =>
  call.database ? Promise.reject(new Error("D1_ERROR: Network connection lost.")) : proceed();

const statusWith = async (sluice, headers, source = "meters") =>
  (await sluice.post(source, reading(1), headers)).status;

test("a key takes its tenant's rows and receipts, and is stored and logged nowhere", async () => {
  const sluice = await startSluice();
  const tenant = 'Müller & Söhne "GmbH"/1';
  const { key, keyId, headers } = await sluice.issueKey(tenant);

  const requestId = await sluice.send(
    "meters",
    { records: [{ ...reading(1), tenant: "other" }] },
    headers,
  );
  await sluice.drain();

  expect(await sluice.sql("SELECT tenant, value FROM meter_readings")).toEqual([
    { tenant, value: 1 },
  ]);
  const receipt = await sluice.fetch(`/v1/requests/${requestId}`, { headers });
  expect(await receipt.json()).toMatchObject({ tenant, status: "succeeded" });
  const kept = [sluice.logs];
  for (const table of ["keys", "audit", "requests"])
    kept.push(await sluice.sql(`SELECT * FROM sluice_${table}`));
  expect(JSON.stringify(kept)).toContain(keyId);
  expect(JSON.stringify(kept)).not.toContain(key.split(".").at(-1));
});

test("a guess, an altered key and the signing secret are refused with no call to D1", async () => {
  const sluice = await startSluice();
  const { key } = await sluice.issueKey("acme");
  const [source, , keyId, signature] = key.split(".");
  const guesses = [
    "",
    "guess",
    sluice.env.API_KEY_SECRET,
    [source, btoa("bolt").replaceAll("=", ""), keyId, signature].join("."),
    [source, "A", keyId, signature].join("."),
    key.replace(keyId, crypto.randomUUID()),
  ];
  // The first refusal of a minute saves the count of refusals.
  await statusWith(sluice, {});

  const usage = await sluice.measure(async () => {
    for (const guess of guesses) {
      const headers = { authorization: `Bearer ${guess}` };
      expect(await statusWith(sluice, headers)).toBe(401);
      expect((await sluice.fetch(`/v1/requests/${keyId}`, { headers })).status).toBe(401);
    }
  });

  expect(usage.calls).toBe(0);
});

test("a key is for its own source, though another has the same secret", async () => {
  const { meters } = options.sources;
  const sluice = await startSluice({ sources: { meters, gauges: meters } });
  const own = await sluice.issueKey("acme", "gauges");
  const other = await sluice.issueKey("acme");
  const requestId = await sluice.send("gauges", reading(1), own.headers);

  expect(await statusWith(sluice, other.headers, "gauges")).toBe(401);
  expect((await sluice.fetch(`/v1/requests/${requestId}`, other)).status).toBe(404);
});

test("only the first request of a while reads the revocations", async () => {
  const sluice = await startSluice();
  const keys = [await sluice.issueKey("acme"), await sluice.issueKey("bolt")];

  const usage = await sluice.measure(async () => {
    for (let round = 0; round < 5; round++)
      for (const { headers } of keys) await statusWith(sluice, headers);
  });

  expect(usage.calls).toBe(10 + 1);
});

test("a revocation holds at once in its own isolate, and within a minute in another", async () => {
  const sluice = await startSluice();
  const [leaked, kept] = [await sluice.issueKey("acme"), await sluice.issueKey("acme")];
  const requestId = await sluice.send("meters", reading(1), leaked.headers);
  const other = sluice.worker;
  sluice.deploy(options);
  await statusWith(sluice, leaked.headers);

  const revoke = () => sluice.admin(`/v1/admin/keys/${leaked.keyId}/revoke`, change);
  expect(await revoke()).toMatchObject({ status: "revoked", changed: true });
  expect(await revoke()).toMatchObject({ status: "revoked", changed: false });

  expect(await statusWith(sluice, leaked.headers)).toBe(401);
  sluice.worker = other;
  sluice.advance(59_000);
  expect(await statusWith(sluice, leaked.headers)).toBe(401);
  expect((await sluice.fetch(`/v1/requests/${requestId}`, leaked)).status).toBe(401);
  expect(await statusWith(sluice, kept.headers)).toBe(202);
});

test("while D1 is away, a new isolate takes a live key and refuses a revoked one", async () => {
  const sluice = await startSluice(options, { hasBucket: true });
  const [live, revoked, late] = [
    await sluice.issueKey("a"),
    await sluice.issueKey("b"),
    await sluice.issueKey("c"),
  ];
  await sluice.admin(`/v1/admin/keys/${revoked.keyId}/revoke`, change);
  sluice.intercept = (call, proceed) =>
    call.bucket ? Promise.reject(new Error("R2 is down")) : proceed();
  const uncopied = await sluice.adminFetch(`/v1/admin/keys/${late.keyId}/revoke`, change);
  expect([uncopied.status, await statusWith(sluice, late.headers)]).toEqual([503, 401]);
  sluice.intercept = passThrough;
  await sluice.tick();
  sluice.deploy(options);
  sluice.intercept = withoutDatabase;

  expect(await statusWith(sluice, live.headers)).toBe(202);
  expect(await statusWith(sluice, revoked.headers)).toBe(401);
  expect(await statusWith(sluice, late.headers)).toBe(401);

  sluice.intercept = passThrough;
  await sluice.runFor(60_000);
  expect(await sluice.sql("SELECT tenant FROM meter_readings")).toEqual([{ tenant: "a" }]);
});

test("a key that is revoked while D1 is away is refused, and the answer says what is left to do", async () => {
  const sluice = await startSluice(options, { hasBucket: true });
  const { keyId, headers } = await sluice.issueKey("acme");
  sluice.intercept = withoutDatabase;

  const answer = await sluice.adminFetch(`/v1/admin/keys/${keyId}/revoke`, change);

  expect((await answer.json()).detail).toContain("Revoke it again once it is back");
  sluice.deploy(options);
  expect(await statusWith(sluice, headers)).toBe(401);
});

test("a request that began before a revocation does not outlast it", async () => {
  const sluice = await startSluice();
  const { keyId, headers } = await sluice.issueKey("acme");
  const body = new ReadableStream(
    {
      async pull(stream) {
        await sluice.admin(`/v1/admin/keys/${keyId}/revoke`, change);
        sluice.advance(60_000);
        stream.enqueue(new TextEncoder().encode(JSON.stringify(reading(1))));
        stream.close();
      },
    },
    { highWaterMark: 0 },
  );

  expect((await sluice.post("meters", body, headers)).status).toBe(401);
  expect(await sluice.sql("SELECT id FROM sluice_requests")).toEqual([]);
});

test("a key that cannot be checked is refused for now, and a failure brings no more reads", async () => {
  const sluice = await startSluice();
  const { headers } = await sluice.issueKey("acme");
  await statusWith(sluice, {});
  let calls = 0;
  sluice.intercept = (call, proceed) => {
    calls += 1;
    return withoutDatabase(call, proceed);
  };

  for (let tries = 0; tries < 5; tries++) expect(await statusWith(sluice, headers)).toBe(503);

  expect(calls).toBe(1);
});

test("keys outlive a rotation of their secret only while the previous one is set", async () => {
  const sluice = await startSluice();
  const old = await sluice.issueKey("acme");
  Object.assign(sluice.env, {
    API_KEY_SECRET_PREVIOUS: sluice.env.API_KEY_SECRET,
    API_KEY_SECRET: "new",
  });
  const fresh = await sluice.issueKey("acme");
  expect(await statusWith(sluice, old.headers)).toBe(202);

  delete sluice.env.API_KEY_SECRET_PREVIOUS;

  expect(await statusWith(sluice, old.headers)).toBe(401);
  expect(await statusWith(sluice, fresh.headers)).toBe(202);
});

test("no key is issued without a secret, a tenant, or a source that takes keys", async () => {
  const sluice = await startSluice();
  const refusalOf = async (fields) => {
    const body = { source: "meters", tenant: "acme", ...change, ...fields };
    return (await (await sluice.adminFetch("/v1/admin/keys", body)).json()).detail;
  };

  expect(await refusalOf({ source: "readings" })).toMatch(/Those that do: meters/);
  expect(await refusalOf({ tenant: "a\nb" })).toMatch(/no control character/);
  delete sluice.env.API_KEY_SECRET;
  expect(await refusalOf({})).toBe("The secret API_KEY_SECRET is not set.");
});
