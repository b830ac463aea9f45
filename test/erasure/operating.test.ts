import { expect, test } from "vitest";
import { signIn } from "../console/operator.ts";
import { peopleApp, startPeople } from "../support/people.ts";

const REASON = { reason: "A request under Article 17." };

const event = (eventId: string, person: string, type: string, bill?: string) => ({
  eventId,
  person,
  type,
  name: `name of ${person}`,
  bill,
});

const EXPORT = ["ann", "bob"].flatMap((person) => [
  event(`${person}-1`, person, "joined"),
  event(`${person}-2`, person, "called", `bill-${person[0]}`),
]);

async function startWithAnnErased(options = {}) {
  const sluice = await startPeople(options);
  const receipt = await sluice.ingest("events", [...EXPORT, event("ann-3", "ann", "thrown")]);
  const { erasure } = await sluice.admin("/v1/admin/erasures", { subject: "ann", ...REASON });
  await sluice.drain();
  expect((await sluice.admin(`/v1/admin/erasures/${erasure.erasureId}`)).status).toBe("finished");
  return { sluice, ...receipt };
}

test("reconcile and preview count what is erased as erased, and nothing else", async () => {
  const { sluice } = await startWithAnnErased();
  const tried = (how, body, source = "events") =>
    sluice.admin(`/v1/admin/sources/${source}/${how}`, body);
  expect(await tried("reconcile", EXPORT)).toMatchObject({ clean: true, resend: "" });
  // Only the stored row says whose bill this is.
  const renamed = [{ type: "renamed", bill: "bill-a", name: "Ann" }];
  expect((await tried("reconcile", renamed, "renames")).clean).toBe(true);

  const { items } = await tried("preview", [
    event("4", "ann", "billed", "new"),
    event("5", "ann", "joined"),
    event("6", "bob", "billed", "other"),
    { eventId: "7", type: "billed" },
  ]);
  expect(items.map((item) => [item.subjectState, ...item.rows.map((r) => r.values.name)])).toEqual([
    ["erased", ""],
    ["erased"],
    ["named", "name of bob"],
    ["missing"],
  ]);

  await sluice.sql("UPDATE bills SET name = iif(person = 'bob', '', 'written by hand')");
  await sluice.sql("DELETE FROM profiles");
  expect((await tried("reconcile", EXPORT)).counts).toMatchObject({ missing: 1, differing: 2 });
  await sluice.admin("/v1/admin/erasures/lift", { subject: "ann", ...REASON });
  expect((await tried("reconcile", EXPORT)).counts).toMatchObject({ missing: 3, unprocessed: 0 });
});

test("erased items and deliveries read as erased, and offer no edit or resend", async () => {
  const { sluice, requestId, deliveries } = await startWithAnnErased();
  const later = await sluice.ingest("events", event("ann-4", "ann", "thrown"));
  await sluice.runFor(4000, 2000);
  const { arrivals } = await sluice.admin(`/v1/admin/trace?requestId=${requestId}`);
  expect(arrivals.map(({ textState }) => textState).join()).toBe(
    "erased,erased,whole,whole,erased",
  );

  const edit = JSON.stringify(event("ann-3", "ann", "joined"));
  const resubmit = `/v1/admin/requests/${requestId}/items/4/resubmit`;
  expect((await sluice.adminFetch(resubmit, { edit, ...REASON })).status).toBe(409);

  const operator = await signIn(sluice);
  const [{ kind, name, cause }] = (await sluice.admin("/v1/admin/dead-letters")).groups;
  for (const path of [
    `requests/${requestId}`,
    `requests/${requestId}/items/4`,
    `requests/${later.requestId}`,
    `requests/${later.requestId}/items/0`,
    `search?q=${requestId}`,
    `deliveries/${deliveries[0].key}`,
    `dead-letters/group?${new URLSearchParams({ kind, name, cause })}`,
  ]) {
    const page = await operator.open(`/console/${path}`);
    expect(page, path).toContain("erased");
    expect(page, path).not.toMatch(/&quot;sluice&quot;|\/resubmit|\/resend|mode=retry/);
  }
});

test("a second erasure's preview counts the stuck call of a later item that is blank already", async () => {
  const { sluice } = await startWithAnnErased();
  await sluice.admin("/v1/admin/pause", { kind: "destination", name: "crm", ...REASON });
  await sluice.ingest("events", event("ann-4", "ann", "called", "later"));
  const { preview } = await sluice.admin("/v1/admin/erasures", { subject: "ann", dryRun: true });
  expect(preview).toMatchObject({ items: 0, deliveries: 1, cancelledDeliveries: 1 });
});

test("the doctor says what would keep an erasure from being whole", async () => {
  const switches = { throws: false, hasSubject: true };
  const { sluice } = await startWithAnnErased({ switches });
  const faultsOf = async (worker) =>
    (await worker.admin("/v1/admin/doctor")).findings
      .filter(({ check, status }) => check !== "sweep" && status !== "ok")
      .map(({ subject, status }) => `${subject} ${status}`);
  expect(await faultsOf(sluice)).toEqual(["source renames warning"]);

  await sluice.sql("UPDATE sluice_items SET subject = ''");
  await sluice.sql("ALTER TABLE bills DROP crm_id");
  await sluice.sql("ALTER TABLE bills ADD crm_id text NOT NULL DEFAULT ''");
  expect(await faultsOf(sluice)).toEqual([
    "source events warning",
    "source renames warning",
    "table bills failed",
  ]);

  sluice.deploy(peopleApp({ switches: { ...switches, hasSubject: false } }));
  expect(await faultsOf(sluice)).toContain("source events failed");
  await sluice.sql("DROP TABLE sluice_to_blank");
  expect(await faultsOf(sluice)).toContain("Sluice's tables failed");
});
