import { z } from "zod";
import { HOLD_REASONS, SNAPSHOT_STATUSES, type SnapshotState } from "../../formats/snapshot.ts";
import { rowsBefore } from "./state.ts";

export const snapshotSchema = z.object({
  status: z.enum(SNAPSHOT_STATUSES),
  rows: z.int().describe("The rows that its scope had, as far as they have been counted."),
  lacking: z.int().describe("Those of them that it lacks."),
  deleted: z.int(),
  hold: z
    .object({ reason: z.enum(HOLD_REASONS), message: z.string() })
    .nullable()
    .describe("Why its deletes are held, or were until it was dismissed."),
});

export function showSnapshot(snapshot: SnapshotState): z.infer<typeof snapshotSchema> {
  const { status, lacking, deleted, hold } = snapshot;
  return { status, rows: rowsBefore(snapshot), lacking, deleted, hold };
}
