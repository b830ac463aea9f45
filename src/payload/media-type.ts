export interface MediaType {
  /** Lower case, without parameters. Empty if the sender named none. */
  essence: string;
  charset: string;
}

/** `unlabelled` is what a client sends when its user names no type, so it says nothing. */
export type Syntax = "json" | "ndjson" | "unlabelled";

export const FORM = "application/x-www-form-urlencoded";

const UNLABELLED = ["", FORM, "text/plain", "application/octet-stream"];

export function mediaTypeOf(contentType: string | null): MediaType {
  const header = (contentType ?? "").toLowerCase();
  const [essence = ""] = header.split(/[;,]/, 1);
  const charset = /;\s*charset\s*=\s*["']?([^\s"';,]+)/.exec(header)?.[1] ?? "utf-8";
  return { essence: essence.trim(), charset };
}

export function syntaxOf({ essence }: MediaType): Syntax | undefined {
  if (/[/+](?:x-)?json$/.test(essence)) return "json";
  if (/\/(?:x-)?(?:ndjson|ldjson|jsonl|json-?lines)$/.test(essence)) return "ndjson";
  return UNLABELLED.includes(essence) ? "unlabelled" : undefined;
}
