import { OUTCOMES } from "../core/outcomes.ts";
import type { Delivery, Receipt, RowKey } from "./api.ts";

type Rejection = Omit<Receipt["errors"][number], "index">;

/** "55 applied, 2 rejected". */
export function outcomesOf(counts: Partial<Receipt["counts"]>): string {
  const parts = [...OUTCOMES, "pending" as const].flatMap((name) =>
    counts[name] ? `${counts[name].toLocaleString("en-US")} ${name}` : [],
  );
  return parts.join(", ") || "no items";
}

export function rejectionOf({ code, pointer, message }: Rejection): string {
  return `${code}${pointer ? ` at ${pointer}` : ""}: ${message}`;
}

/** A row as `sluice row` takes it: "readings device_id=7 at=2026-03-01T10:00:00.000Z". */
export function rowOf({ table, key }: RowKey): string {
  return [table, ...Object.entries(key).map(([column, value]) => `${column}=${value}`)].join(" ");
}

/** What came of a call. */
export function answerOf({ status, reply, error }: Delivery["attempts"][number]): string {
  return [status && `HTTP ${status}`, error, reply].filter(Boolean).join(": ") || "no answer yet";
}
