import { describe, expect, test } from "vitest";
import { HOUR_MS, MINUTE_MS } from "../../src/base/time.ts";
import { failing } from "../support/bindings.ts";
import { writes } from "../support/calls.ts";
import { startSluice } from "../support/harness.ts";
import { REASON } from "../support/operator.ts";
import { changed, created, reading } from "../support/samples.ts";

describe("a wait outlasts the requests that came before its deadline", () => {
  const subject = { ...REASON, kind: "source", name: "purchases" };

  test("through a pause", async () => {
    const sluice = await startSluice();
    const { requestId } = await sluice.ingest("purchases", changed("p", 2, "paid"));
    await sluice.admin("/v1/admin/pause", subject);
    await sluice.send("purchases", created("p"));
    await sluice.runFor(26 * HOUR_MS, 13 * HOUR_MS);
    await sluice.admin("/v1/admin/resume", subject);
    await sluice.drain();

    expect((await sluice.receipt(requestId)).status).toBe("succeeded");
  });

  test("through a retry, but not those that came later", async () => {
    const sluice = await startSluice();
    const { requestId } = await sluice.ingest(
      "purchases",
      ["p", "q"].map((id) => changed(id, 2, "paid")),
    );
    sluice.advance(24 * HOUR_MS - 1000);
    sluice.intercept = failing(writes("purchases"), { times: 2 });
    await sluice.ingest("purchases", created("p"));
    await sluice.runFor(2 * MINUTE_MS);
    await sluice.admin("/v1/admin/pause", { ...subject, name: "readings" });
    await sluice.send("readings", reading());
    expect((await sluice.receipt(requestId)).counts.waiting).toBe(2);
    await sluice.runFor(6 * MINUTE_MS);

    const { counts, errors } = await sluice.receipt(requestId);
    expect([counts.applied, errors]).toMatchObject([1, [{ index: 1, code: "wait_expired" }]]);
  });
});
