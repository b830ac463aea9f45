import { describe, expect, test } from "vitest";
import { z } from "zod";
import { options } from "../../src/app/options.ts";
import { bearer, source } from "../../src/sluice.ts";
import { INGEST_TOKEN, startSluice } from "../support/harness.ts";
import { reading } from "../support/samples.ts";

describe("receipt", () => {
  test("is for the source's token and the admin's, and no other", async () => {
    const other = source({ auth: bearer("OTHER"), schema: z.any(), handle: () => [] });
    const app = { sources: { ...options.sources, other } };
    const sluice = await startSluice(app, { secrets: { OTHER: "other-token" } });
    const path = `/v1/requests/${await sluice.send("readings", [])}`;
    const statusFor = async (token) =>
      (await sluice.fetch(path, { headers: { authorization: `Bearer ${token}` } })).status;

    expect(await statusFor(INGEST_TOKEN)).toBe(200);
    expect(await statusFor("other-token")).toBe(404);
    expect(await statusFor("wrong")).toBe(401);
  });

  test("Prefer: wait holds the reply until it is final, or the time is up", async () => {
    const sluice = await startSluice();
    const path = `/v1/requests/${await sluice.send("readings", [reading()])}`;
    const headers = { authorization: `Bearer ${INGEST_TOKEN}`, prefer: "respond-async, Wait=3" };
    const wait = async () => (await (await sluice.fetch(path, { headers })).json()).status;
    const start = sluice.now;
    expect(await wait()).toBe("queued");
    expect(sluice.now - start).toBe(3000);

    sluice.platform.sleep = () => sluice.drain();
    expect(await wait()).toBe("succeeded");
  });

  test("pages through errors past the first thousand", async () => {
    const sluice = await startSluice();
    const { requestId, errors, status } = await sluice.ingest("readings", Array(1001).fill({}));
    const rest = await sluice.admin(`/v1/requests/${requestId}?errorsAfter=999`);

    expect([status, errors.length]).toEqual(["failed", 1000]);
    expect(rest.errors).toMatchObject([{ index: 1000 }]);
  });
});
