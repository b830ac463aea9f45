import { expect, test } from "vitest";
import { startSluice } from "../support/harness.ts";
import { REASON } from "../support/operator.ts";
import { changed, created } from "../support/samples.ts";

const secrets = {
  ACCOUNTING_URL: "https://accounting.test/entries",
  ACCOUNTING_SECRET: `whsec_${btoa("a secret for the tests of marks")}`,
};

test("a delivery says who marked it as delivered, until a call delivers it", async () => {
  const sluice = await startSluice(undefined, { secrets });
  sluice.outbound = async () => new Response("No.", { status: 422 });
  const receipt = await sluice.ingest("purchases", [created("7"), changed("7", 2, "paid")]);
  const path = `/v1/admin/deliveries/${receipt.deliveries[0].key}`;
  sluice.advance(1000);

  await sluice.admin(`${path}/mark-delivered`, { ...REASON, actor: "on-call" });

  const marked = { at: "2026-03-02T00:00:01.000Z", by: "on-call" };
  expect((await sluice.admin(path)).marked).toEqual(marked);
  expect((await sluice.admin("/v1/admin/deliveries")).deliveries).toMatchObject([{ marked }]);
  expect((await sluice.admin("/v1/admin/trace?q=7-2")).arrivals).toMatchObject([
    { deliveries: [{ marked }] },
  ]);
  expect((await sluice.receipt(receipt.requestId)).deliveries).toMatchObject([
    { marked: { at: marked.at, by: null } },
  ]);

  const before = await sluice.measure(() => sluice.admin(path));
  await sluice.sql(`
    WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 200)
    INSERT INTO sluice_audit (at, actor, action, subject, reason, details)
    SELECT 0, 'a', 'mark_delivered', 'delivery ' || i, 'r', '{}' FROM n`);
  const after = await sluice.measure(() => sluice.admin(path));
  expect(after.rowsRead).toBeLessThanOrEqual(before.rowsRead + 1);

  sluice.advance(1000);
  sluice.outbound = async () => new Response("ok");
  await sluice.admin(`${path}/resend`, REASON);
  await sluice.drain();
  expect(await sluice.admin(path)).toMatchObject({ status: "delivered", marked: null });
});
