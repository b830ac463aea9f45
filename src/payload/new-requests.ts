import { sql } from "drizzle-orm";
import type { Source } from "../define/source.ts";
import { MESSAGE_GRACE_MS } from "../formats/pointer.ts";
import { columnsOf, type RowOf } from "../platform/columns.ts";
import type { Statement } from "../platform/database.ts";
import { requests } from "../platform/schema/requests.ts";
import { insertPayloads } from "./store.ts";

const NEW = columnsOf(requests, [
  "id",
  "source",
  "receivedAt",
  "itemCount",
  "sizeBytes",
  "layout",
  "headers",
  "idempotencyKey",
  "bodyHash",
  "dueAt",
]);

export type NewRequest = Omit<RowOf<typeof NEW>, "dueAt"> & { text: string };

/**
 * Stores requests with their payloads, unless their id or key is known. Each is due to the sweep,
 * so it is processed even if its message is never sent.
 */
export function insertNewRequests(received: readonly NewRequest[]): Statement[] {
  const rows = received.map((request) => ({
    ...request,
    dueAt: request.receivedAt + MESSAGE_GRACE_MS,
  }));
  return [NEW.insert(rows, sql`DO NOTHING`), ...insertPayloads(received)];
}

export function keptHeaders(source: Source, headers: Headers): NewRequest["headers"] {
  return Object.fromEntries(source.headers.map((name) => [name, headers.get(name)]));
}
