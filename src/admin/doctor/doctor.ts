import { z } from "zod";
import { timeInWords } from "../../base/time.ts";
import { publicSources } from "../../define/config.ts";
import type { Context } from "../../engine/context.ts";
import { healthOf } from "../../monitor/health.ts";
import { selectFirstRequest, selectMonitor, toMonitor } from "../../monitor/sql/monitor.ts";
import { findEndpoint } from "../../outbox/call.ts";
import { type Answers, everyDatabase, inEach } from "../../tenants/databases.ts";
import { databaseOf } from "../databases.ts";
import { checkBucket, checkStoredPayloads, checkTestObject } from "./check-bucket.ts";
import { checkErasure } from "./check-erasure.ts";
import { checkPlacement } from "./check-placement.ts";
import { checkRuntime } from "./check-runtime.ts";
import { checkMigrations, checkTargets } from "./check-tables.ts";
import { PROBED_QUEUES, selectProbesSince } from "./probe-queues.ts";

export const doctorInputSchema = z.object({
  probe: z.coerce
    .number()
    .int()
    .optional()
    .describe("Without it, the queues and the writes to the bucket are not checked."),
});

/** The order of the findings. */
const ORDER = [
  "database",
  "migrations",
  "target",
  "secret",
  "erasure",
  "sweep",
  "queue",
  "bucket",
] as const;

const findingSchema = z.object({
  check: z.enum(ORDER),
  databases: z.array(z.string()).optional().describe("Of several, those of which it is true."),
  subject: z.string(),
  status: z.enum(["ok", "warning", "failed"]),
  detail: z.string(),
  remedy: z.string().nullable(),
});

export const checkupSchema = z.object({ findings: z.array(findingSchema) }).meta({ id: "Checkup" });

export type Finding = z.infer<typeof findingSchema>;

/** Checks the database, secrets, bucket, cron and queues, which a Worker cannot check at start-up. */
export async function doctor(
  context: Context,
  { probe }: z.infer<typeof doctorInputSchema>,
): Promise<z.infer<typeof checkupSchema>> {
  const { answered, failed } = await inEach(everyDatabase(context), checkDatabase);
  const unreachable = failed.map(
    ({ context: { db }, reason }): Finding => ({
      check: "database",
      subject: db.name,
      status: "failed",
      detail: reason,
      remedy: db.refusal
        ? null
        : "Check its id in wrangler.toml, and that D1 is up. The other databases work on.",
    }),
  );
  const findings = [
    ...unreachable,
    ...joinFindings(answered),
    ...(await checkSecrets(context)),
    ...checkRuntime(context),
  ];
  // Test messages are recorded in the first database, which needs its migrations for that.
  const first = answered.find((answer) => answer.context.db.number === 0);
  if (probe !== undefined && first?.value[0]?.status === "ok") {
    findings.push(...(await checkProbes(first.context, probe)));
  }
  const place = ({ check }: Finding): number => ORDER.indexOf(check);
  return { findings: findings.sort((a, b) => place(a) - place(b)) };
}

/** Its first finding is about the migrations. Fifty of these must fit one invocation's calls. */
async function checkDatabase(context: Context): Promise<Finding[]> {
  const migrations = await checkMigrations(context);
  const findings = [
    migrations,
    ...(await checkTargets(context, migrations.status === "ok")),
    await checkBucket(context),
  ];
  // The remaining checks read Sluice's own tables, so they need the migrations.
  if (migrations.status !== "ok") return findings;
  return [
    ...findings,
    ...(await checkPlacement(context)),
    ...(await checkErasure(context)),
    ...(await checkStoredPayloads(context)),
    await checkSweep(context),
  ];
}

/** Says once what several databases have in common. Those that are fine may differ in detail. */
function joinFindings(answers: Answers<Finding[]>["answered"]): Finding[] {
  const all = answers.flatMap(({ context, value }) =>
    value.map((finding) => ({ finding, ...databaseOf(context) })),
  );
  const alike = Map.groupBy(all, ({ finding: { check, subject, status, detail }, database }) =>
    [check, subject, status === "ok" && database ? "" : detail].join("\n"),
  );
  return [...alike.values()].flatMap((same) => {
    const databases = [...new Set(same.flatMap(({ database }) => database ?? []))];
    return same
      .slice(0, 1)
      .map(({ finding }) => (databases.length > 0 ? { ...finding, databases } : finding));
  });
}

async function checkSecrets(context: Context): Promise<Finding[]> {
  const { destinations } = context.config;
  const findings = [...publicSources(context.config)].map(([name, { auth }]): Finding => {
    const about = { check: "secret", subject: `source ${name}` } as const;
    const [needed] = auth.secrets;
    const found = auth.secrets.find((secret) => context.secret(secret));
    if (needed && !found) {
      const detail = `${needed} is not set, so every request is refused.`;
      return { ...about, status: "failed", detail, remedy: howToSet(needed) };
    }
    const [verifier] = auth.handshakeSecrets ?? [];
    if (verifier && !auth.handshakeSecrets?.some((secret) => context.secret(secret))) {
      const detail = `${verifier} is not set, so the sender cannot verify the URL.`;
      return { ...about, status: "failed", detail, remedy: howToSet(verifier) };
    }
    const detail = found ? `${found} is set.` : "It is open to anyone, and needs none.";
    return { ...about, status: "ok", detail, remedy: null };
  });
  for (const [name, { variables }] of destinations) {
    const about = { check: "secret", subject: `destination ${name}` } as const;
    const endpoint = await findEndpoint(context, name);
    if (endpoint.ok) {
      const detail = `Has ${variables.join(", ")}.`;
      findings.push({ ...about, status: "ok", detail, remedy: null });
    } else {
      const detail = `${endpoint.detail} Its deliveries are held.`;
      const remedy = howToSet(variables.find((variable) => !context.secret(variable)));
      findings.push({ ...about, status: "warning", detail, remedy });
    }
  }
  return findings;
}

function howToSet(name = "NAME"): string {
  return `Set it with \`wrangler secret put ${name}\`, or locally in .dev.vars.`;
}

async function checkSweep(context: Context): Promise<Finding> {
  const [[row], [first]] = await context.db.batch([selectMonitor(), selectFirstRequest()]);
  const monitor = toMonitor(row);
  const { problems } = healthOf(monitor, first?.receivedAt, context.now());
  const isStopped = problems.includes("sweep_stopped");
  const about = { check: "sweep", subject: "cron" } as const;
  const detail = monitor.sweptAt
    ? `The last whole sweep was at ${timeInWords(monitor.sweptAt)}.`
    : "No sweep has finished yet.";
  if (monitor.sweptAt && !isStopped) return { ...about, status: "ok", detail, remedy: null };
  const remedy =
    'Give the Worker the trigger crons = ["* * * * *"], and pass its `scheduled` events to ' +
    "Sluice. A new trigger can take 15 minutes to start. If it fires, look for cron_failed in the log.";
  return { ...about, status: isStopped ? "failed" : "warning", detail, remedy };
}

async function checkProbes(context: Context, probe: number): Promise<Finding[]> {
  const arrived = await context.db.all(selectProbesSince(probe));
  const queues = PROBED_QUEUES.map((role): Finding => {
    const about = { check: "queue", subject: context.config.bindings[role] } as const;
    const found = arrived.find(({ queue }) => queue === role);
    if (found) {
      const detail = `A message came through in ${found.arrivedAt - found.sentAt} ms.`;
      return { ...about, status: "ok", detail, remedy: null };
    }
    const remedy =
      "List its queue under [[queues.consumers]], and pass the Worker's `queue` events to Sluice. " +
      "If both are so, the queue is paused or has a backlog: see `wrangler queues info`.";
    return { ...about, status: "failed", detail: "The test message has not arrived.", remedy };
  });
  const passed = arrived.map(({ queue }) => queue);
  return [...queues, ...checkTestObject(context, passed)];
}
