import { expect, test } from "vitest";
import { DAY_MS } from "../../src/base/time.ts";
import { REASON } from "../support/operator.ts";
import { reading } from "../support/samples.ts";
import { signIn, startSignedIn } from "./operator.ts";

test("an item that cannot be resubmitted says why, and has no form", async () => {
  const { sluice } = await startSignedIn();
  const body = [reading(), reading(1, { value: "n/a" })];
  const [{ requestId: old }, { requestId: dead }] = [
    await sluice.ingest("readings", body),
    await sluice.ingest("readings", body),
  ];
  await sluice.admin(`/v1/admin/requests/${old}/items/1/discard`, REASON);
  await sluice.runFor(15 * DAY_MS, 15 * DAY_MS);
  await sluice.sql("UPDATE sluice_requests SET status = 'dead' WHERE id = ?", dead);
  await sluice.admin(`/v1/admin/requests/${dead}/discard`, REASON);
  const operator = await signIn(sluice);

  for (const [item, why] of [
    [`${dead}/items/0`, "Item 0 is not rejected"],
    [`${dead}/items/1`, "The request has been discarded"],
    [`${old}/items/1`, "Retention has removed"],
  ]) {
    const html = await operator.open(`/console/requests/${item}/resubmit`);
    expect(html).toContain(why);
    expect(html).not.toContain("<textarea");
  }
  expect(await operator.open(`/console/requests/${dead}/items/1`)).not.toContain("/resubmit");
});
