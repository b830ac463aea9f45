import { z } from "zod";
import { ALERT_RULES, SUBJECT_KINDS } from "../formats/monitor.ts";
import { OUTCOMES } from "../formats/outcomes.ts";
import { OPEN_STATUSES } from "../formats/request.ts";
import { holdSchema } from "../outbox/show-deliveries.ts";
import { healthSchema } from "./health.ts";
import { CONCERNS, STATES } from "./rules/concerns.ts";
import { spoolSchema } from "./spool.ts";

const refusalsSchema = z.record(z.string(), z.int()).describe("By code. A lower bound.");

export const subjectFields = {
  name: z.string(),
  state: z.enum(STATES).describe("What matters most. Only `ok`, `unused` and `removed` are fine."),
  configured: z.boolean().describe("False if only its stored work remains."),
  paused: z.boolean(),
  lagSeconds: z.number().describe("How long the oldest unfinished work has been owed."),
  backlog: z.int().describe("Unfinished requests or deliveries."),
  deadLetters: z.int(),
};

const sourceStatusSchema = z.object({
  ...subjectFields,
  requests: z.record(z.enum(OPEN_STATUSES), z.int()).describe("The backlog by status."),
  deadRequests: z.int(),
  rejectedItems: z.int(),
  heldSnapshots: z.int(),
  pausedTenants: z.array(z.string()).optional(),
  lastRequestAt: z.iso.datetime().nullable(),
  lastRefusedAt: z.iso.datetime().nullable(),
  totals: z
    .object({
      items: z
        .record(z.enum(OUTCOMES), z.int())
        .describe("Each item once, by how it first ended. `waiting` is those that wait now."),
      reruns: z.int().describe("Runs of items that had ended before, as in a retry."),
      waits: z.int().describe("Runs after which an item had to wait for a row."),
      ties: z.int(),
      flagged: z.int(),
      attempts: z.int(),
      retries: z.int().describe("Attempts that failed or crashed."),
      refusals: refusalsSchema,
    })
    .describe("Since the first deploy."),
  shares: z
    .object({ retry: z.number(), error: z.number(), duplicate: z.number() })
    .describe("Failed attempts, rejected items and duplicate items in the last 15 minutes."),
});

const destinationStatusSchema = z.object({
  ...subjectFields,
  held: holdSchema.nullable().describe("Why it is not being called."),
  blocked: z.int().describe("Deliveries that wait for an earlier one of their order key."),
  lastAttemptAt: z.iso.datetime().nullable(),
  lastDeliveredAt: z.iso.datetime().nullable(),
  totals: z
    .object({
      delivered: z.int(),
      dropped: z.int().describe("Waiting deliveries that a newer one replaced."),
      attempts: z.int(),
      retries: z.int().describe("Calls that were not a delivery's first."),
    })
    .describe("Since the first deploy."),
  shares: z
    .object({ retry: z.number(), error: z.number() })
    .describe("Repeated calls and failed calls in the last 15 minutes."),
});

const subjectSchema = z.object({ kind: z.enum(SUBJECT_KINDS), name: z.string() }).nullable();

const concernSchema = z.object({
  code: z.enum(CONCERNS),
  subject: subjectSchema,
  summary: z.string(),
});

const alertSchema = z.object({
  rule: z.enum(ALERT_RULES),
  subject: subjectSchema,
  summary: z.string(),
  database: z.string().optional().describe("Of several, the one that it is about."),
  firedAt: z.iso.datetime(),
  sent: z.boolean().describe("Whether it was handed to the alerts destination."),
});

const erasuresSchema = z.object({
  running: z.int(),
  retrying: z.int().describe("Those running whose latest step failed."),
  oldestRunningAt: z.iso.datetime().nullable(),
  oldestRunningId: z.uuid().nullable(),
  failed: z.int().describe("Until each of their subjects has been erased again, or lifted."),
  lastFailedId: z.uuid().nullable(),
});

const databaseSchema = z.object({
  name: z.string().describe("Its binding."),
  isUp: z.boolean().describe("It answered just now."),
  bytes: z.int().nullable(),
  sweptAt: z.iso.datetime().nullable(),
  backlog: z.int().nullable().describe("Unfinished requests."),
});

export const statusSchema = z.object({
  at: z.iso.datetime(),
  allIsWell: z.boolean().describe("There is no alert and no concern."),
  health: healthSchema,
  sweptAt: z.iso.datetime().nullable().describe("When the sweep last succeeded."),
  databaseBytes: z.int(),
  alerts: z.array(alertSchema).describe("Those firing at the latest cron tick."),
  concerns: z.array(concernSchema).describe("What needs a look now, and is not among the alerts."),
  alertDestination: z.string().nullable(),
  sources: z.array(sourceStatusSchema),
  destinations: z.array(destinationStatusSchema),
  unknownSourceRefusals: refusalsSchema,
  erasures: erasuresSchema,
  spool: spoolSchema,
  databases: z
    .array(databaseSchema)
    .optional()
    .describe("If there are several. The other figures leave out those that are not up."),
});

export type Status = z.infer<typeof statusSchema>;
export type SourceStatus = z.infer<typeof sourceStatusSchema>;
export type DestinationStatus = z.infer<typeof destinationStatusSchema>;
