/** How posts are spelled, and read back. */
import type { Post } from "./workload.ts";

/** Only readings go as CSV. None of their cells needs quotes. */
const CSV_COLUMNS = ["deviceId", "at", "value", "label"];

/** More than Sluice keeps in D1, if it has a bucket. */
const LARGE_BYTES = 65_000;

/** What stands in a payload for an item that was erased, or for all if they all were. */
export const ERASED_ITEM = '{"sluice":"erased"}';

export function bodyOf({ items, envelope, isCsv, isLarge }: Post): string {
  const json = JSON.stringify(envelope ? { ...envelope, items } : items);
  if (!isCsv) return isLarge ? json.padEnd(LARGE_BYTES) : json;
  const rows = items.map((item) => CSV_COLUMNS.map((name) => item[name]));
  return [CSV_COLUMNS, ...rows].map((cells) => cells.join(",")).join("\n");
}

export function itemsIn(body: string) {
  if (body === ERASED_ITEM) return [];
  if (body.startsWith("[")) return JSON.parse(body);
  if (body.startsWith("{")) return JSON.parse(body).items;
  const [, ...rows] = body.split("\n").map((row) => row.split(","));
  return rows.map(([deviceId, at, value, label]) => ({
    deviceId,
    at,
    value: Number(value) || value,
    label: label || null,
  }));
}
