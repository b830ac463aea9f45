export interface MediaType {
  /** Lower case, without parameters. Empty if the sender named none. */
  essence: string;
  charset: string;
  /** Of a multipart form. Empty if the sender named none. */
  boundary: string;
}

/** `unlabelled` is what a client sends when its user names no type, so it says nothing. */
export type Syntax = "json" | "ndjson" | "unlabelled";

export const FORM = "application/x-www-form-urlencoded";
export const MULTIPART = "multipart/form-data";

const UNLABELLED = ["", FORM, "text/plain", "application/octet-stream"];

export function mediaTypeOf(contentType: string | null): MediaType {
  const header = (contentType ?? "").toLowerCase();
  const [essence = ""] = header.split(/[;,]/, 1);
  const charset = /;\s*charset\s*=\s*["']?([^\s"';,]+)/.exec(header)?.[1] ?? "utf-8";
  const [, quoted, bare = ""] =
    /;\s*boundary=(?:"([^"]*)"|([^\s;]+))/i.exec(contentType ?? "") ?? [];
  return { essence: essence.trim(), charset, boundary: quoted ?? bare };
}

export function syntaxOf({ essence }: MediaType): Syntax | undefined {
  if (/[/+](?:x-)?json$/.test(essence)) return "json";
  if (/\/(?:x-)?(?:ndjson|ldjson|jsonl|json-?lines)$/.test(essence)) return "ndjson";
  return UNLABELLED.includes(essence) ? "unlabelled" : undefined;
}

/** Browsers on Windows label a CSV file as Excel's. */
export function isCsv({ essence }: MediaType): boolean {
  return /\/(?:x-)?(?:[ct]sv|(?:comma|tab)-separated-values|vnd\.ms-excel)$/.test(essence);
}
