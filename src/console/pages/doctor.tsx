import type { FC } from "hono/jsx";
import { doctor, doctorInputSchema, type Finding } from "../../admin/doctor/doctor.ts";
import { probeQueues } from "../../admin/doctor/probe-queues.ts";
import { PROBE_WAIT_SECONDS } from "../../base/limits.ts";
import { SECOND_MS } from "../../base/time.ts";
import { type Pages, queryOf } from "../context.ts";
import { capitalised, counted } from "../format.ts";
import { link } from "../links.ts";
import { Card, Notice } from "../parts/blocks.tsx";
import { Page, PROGRESS_REFRESH_SECONDS } from "../parts/page.tsx";
import { parse, showRefusal } from "../parts/refusal.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { Badge } from "../parts/values.tsx";

/** The gravest first. A queue's check is `running` while its test message may yet arrive. */
const STATUSES = ["failed", "warning", "running", "ok"] as const;

type Check = Omit<Finding, "status"> & { status: (typeof STATUSES)[number] };

const COLUMNS: Column<Check>[] = [
  { head: "Check", cell: ({ check, subject }) => `${capitalised(check)}: ${subject}` },
  { head: "Result", cell: ({ status }) => <Badge state={status} /> },
  {
    head: "Finding",
    kind: "prose",
    cell: ({ detail, remedy, databases }) => (
      <>
        {detail}
        {databases && <small>In {databases.join(", ")}</small>}
        {remedy && <small>{remedy}</small>}
      </>
    ),
  },
];

/** The checks read every target's table, so the page refreshes only while it awaits a test message. */
export function addDoctor(pages: Pages): void {
  pages.get("/doctor", async (c) => {
    const { context } = c.env;
    const input = parse(doctorInputSchema, queryOf(c));
    if (!input.ok) return showRefusal(c, input);
    const { findings } = await doctor(context, input.value);
    const ageMs = context.now() - (input.value.probe ?? 0);
    const mayArrive = Math.abs(ageMs) < PROBE_WAIT_SECONDS * SECOND_MS;
    const checks = findings.map((finding): Check => {
      const isAwaited = mayArrive && finding.check === "queue" && finding.status === "failed";
      return isAwaited ? { ...finding, status: "running", remedy: null } : finding;
    });
    const rows = STATUSES.flatMap((wanted) => checks.filter(({ status }) => status === wanted));
    const isRunning = checks.some(({ status }) => status === "running");
    return c.render(
      <Page
        title="Doctor"
        lead="Checks the migrations, each target's table, the secrets, the bucket and the sweep."
        actions={
          <form method="post" action={link("/doctor")}>
            <button type="submit" disabled={isRunning}>
              {context.bucket ? "Test the queues and the bucket" : "Test the queues"}
            </button>
          </form>
        }
        refreshSeconds={isRunning ? PROGRESS_REFRESH_SECONDS : undefined}
      >
        <Verdict checks={checks} />
        <Card>
          <Table rows={rows} columns={COLUMNS} />
        </Card>
      </Page>,
    );
  });

  pages.post("/doctor", async (c) => {
    const sent = await probeQueues(c.env.context);
    return sent.ok ? c.redirect(link("/doctor", sent.value), 303) : showRefusal(c, sent);
  });
}

const Verdict: FC<{ checks: readonly Check[] }> = ({ checks }) => {
  const { failed, warning, running } = Object.groupBy(checks, ({ status }) => status);
  const untested = checks.every(({ check }) => check !== "queue") && " The queues were not tested.";
  if (failed) {
    return <Notice tone="bad">{[counted(failed.length, "check"), " failed.", untested]}</Notice>;
  }
  if (running) return <Notice tone="busy">Waiting for the test messages to come through.</Notice>;
  const warnings = warning && ` ${counted(warning.length, "has a warning", "have warnings")}.`;
  return (
    <Notice tone={warning ? "warn" : "good"}>{["No check failed.", warnings, untested]}</Notice>
  );
};
