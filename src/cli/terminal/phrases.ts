import { stringifyJson } from "../../base/json.ts";
import type { AnswerOf, Receipt } from "../client/routes.ts";
import { counted } from "./output.ts";

export type Delivery = Receipt["deliveries"][number];
type RowKey = Pick<AnswerOf<"GET /v1/admin/trace/row">, "table" | "key">;
type Rejection = Omit<Receipt["errors"][number], "index">;

/** "55 applied, 2 rejected". */
export function outcomesOf({ received: _, ...counts }: Record<string, number>): string {
  const parts = Object.entries(counts).flatMap(([name, count]) =>
    count > 0 ? `${count.toLocaleString("en-US")} ${name}` : [],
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

/** 'value=21.5 label="north"'. */
export function cellsOf(cells: RowKey["key"]): string {
  return Object.entries(cells)
    .map(([column, value]) => `${column}=${stringifyJson(value)}`)
    .join(" ");
}

/** What came of a call. */
export function answerOf({ status, reply, error }: Delivery["attempts"][number]): string {
  return [status && `HTTP ${status}`, error, reply].filter(Boolean).join(": ") || "no answer yet";
}

/** What a snapshot has done about the rows that it lacks. Without `requestId`, what it would do. */
export function snapshotOf(snapshot: NonNullable<Receipt["snapshot"]>, requestId?: string): string {
  const { status, rows, deleted, hold } = snapshot;
  if (status === "held") {
    const remedy = ` Decide with \`sluice confirm-snapshot ${requestId}\` or \`dismiss-snapshot\`.`;
    return `${hold?.message}${requestId ? remedy : ""}`;
  }
  const extent = `${counted(deleted, "row")} of ${rows.toLocaleString("en")}`;
  return requestId
    ? `The snapshot is ${status}, and has deleted ${extent}.`
    : `The snapshot would be ${status}, and delete ${extent}.`;
}

/** "meters for acme", or the source alone if it has no tenants. */
export function senderOf({ source, tenant }: { source: string; tenant?: string }): string {
  return tenant ? `${source} for ${tenant}` : source;
}
