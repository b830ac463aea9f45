import type { RowKey } from "../admin/rows/show-rows.ts";

type Query = Record<string, string | number | null | undefined>;

/** The address of a page. Users' text goes in `query`, where it is encoded, never in `path`. */
export function link(path: string, query: Query = {}): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== null);
  const search = new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
  return `/console${path}${given.length > 0 ? `?${search}` : ""}`;
}

export function subjectLink(kind: "source" | "destination", name: string, query?: Query): string {
  return link(`/${kind}s/${encodeURIComponent(name)}`, query);
}

export function requestLink(requestId: string, query?: Query): string {
  return link(`/requests/${encodeURIComponent(requestId)}`, query);
}

export function itemLink(requestId: string, index: number): string {
  return `${requestLink(requestId)}/items/${index}`;
}

export function replayLink(replayId: string): string {
  return link(`/replays/${encodeURIComponent(replayId)}`);
}

export function erasureLink(erasureId: string): string {
  return link(`/erasures/${encodeURIComponent(erasureId)}`);
}

export function deliveryLink(key: string, query?: Query): string {
  return link(`/deliveries/${encodeURIComponent(key)}`, query);
}

export function searchLink(text: string): string {
  return link("/search", { q: text });
}

/** Starts the name of the field for each key column, which may itself be called `table`. */
export const KEY_FIELD_PREFIX = "key.";

export type RowAddress = RowKey & { database?: string };

export function rowLink({ table, key, database }: RowAddress, page = ""): string {
  const fields = Object.entries(key).map(([column, cell]) => [KEY_FIELD_PREFIX + column, cell]);
  return link(`/rows${page}`, { table, ...Object.fromEntries(fields), database });
}
