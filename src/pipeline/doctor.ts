import { z } from "zod";
import { isoTime } from "../core/time.ts";
import { selectFirstRequest, selectMonitor, toMonitor } from "../store/monitor.ts";
import { selectProbesSince } from "../store/probes.ts";
import { findEndpoint } from "./call-destination.ts";
import { checkMigrations, checkTargets } from "./check-tables.ts";
import type { Context } from "./context.ts";
import { healthOf } from "./health.ts";
import { PROBED_QUEUES } from "./probe-queues.ts";

export const doctorInputSchema = z.object({
  probe: z.coerce.number().int().optional().describe("Without it, the queues are not checked."),
});

const findingSchema = z.object({
  check: z.enum(["migrations", "target", "secret", "sweep", "queue"]),
  subject: z.string(),
  status: z.enum(["ok", "warning", "failed"]),
  detail: z.string(),
  remedy: z.string().nullable(),
});

export const checkupSchema = z.object({ findings: z.array(findingSchema) }).meta({ id: "Checkup" });

export type Finding = z.infer<typeof findingSchema>;
export type Checkup = z.infer<typeof checkupSchema>;

/** Checks what code cannot check of itself at start-up: its database, secrets, cron and queues. */
export async function doctor(
  context: Context,
  { probe }: z.infer<typeof doctorInputSchema>,
): Promise<Checkup> {
  const migrations = await checkMigrations(context);
  const findings = [migrations, ...(await checkTargets(context)), ...(await checkSecrets(context))];
  // The rest read Sluice's own tables.
  if (migrations.status !== "ok") return { findings };
  findings.push(await checkSweep(context));
  if (probe !== undefined) findings.push(...(await checkQueues(context, probe)));
  return { findings };
}

async function checkSecrets(context: Context): Promise<Finding[]> {
  const findings: Finding[] = [];
  const add = (subject: string, status: Finding["status"], detail: string): void => {
    const remedy = "Set it with `wrangler secret put NAME`, or locally in .dev.vars.";
    findings.push({
      check: "secret",
      subject,
      status,
      detail,
      remedy: status === "ok" ? null : remedy,
    });
  };
  for (const [name, { auth }] of context.config.sources) {
    const subject = `source ${name}`;
    const secret = auth.secrets.find((secret) => context.secret(secret));
    if (auth.scheme === "open") add(subject, "ok", "It is open to anyone, and needs none.");
    else if (secret) add(subject, "ok", `${secret} is set.`);
    else add(subject, "failed", `${auth.secrets[0]} is not set, so every request is refused.`);
  }
  for (const [name, { variables }] of context.config.destinations) {
    const subject = `destination ${name}`;
    const endpoint = await findEndpoint(context, name);
    if (endpoint.ok) add(subject, "ok", `Has ${variables.join(", ")}.`);
    else add(subject, "warning", `${endpoint.detail} Its deliveries are held.`);
  }
  return findings;
}

async function checkSweep(context: Context): Promise<Finding> {
  const [[row], [first]] = await context.db.batch([selectMonitor(), selectFirstRequest()]);
  const monitor = toMonitor(row);
  const { problems } = healthOf(monitor, first?.receivedAt, context.now());
  const isStopped = problems.includes("sweep_stopped");
  const about = { check: "sweep", subject: "cron" } as const;
  const detail = monitor.sweptAt
    ? `The last whole sweep was at ${isoTime(monitor.sweptAt)}.`
    : "No sweep has finished yet.";
  if (monitor.sweptAt && !isStopped) return { ...about, status: "ok", detail, remedy: null };
  const remedy =
    'Give the Worker the trigger crons = ["* * * * *"], and pass its `scheduled` events to ' +
    "Sluice. A new trigger can take 15 minutes to start. If it fires, look for cron_failed in the log.";
  return { ...about, status: isStopped ? "failed" : "warning", detail, remedy };
}

async function checkQueues(context: Context, probe: number): Promise<Finding[]> {
  const arrived = await context.db.all(selectProbesSince(probe));
  return PROBED_QUEUES.map((role) => {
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
}
