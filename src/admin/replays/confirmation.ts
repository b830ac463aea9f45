import { z } from "zod";
import { fingerprint } from "../../formats/fingerprint.ts";
import type { Scope } from "../../formats/replay.ts";
import { showScope } from "./show-replays.ts";

/** What a dry run showed. The caller keeps it, since a dry run writes nothing. */
export interface Confirmation extends Required<Pick<Scope, "previewedAt">> {
  /** Chosen in advance, so that a confirmation starts one replay however often it is sent. */
  replayId: string;
  filters: string;
  /** The `lastSeq` of each database, by its number. */
  lastSeqs: readonly number[];
  items: number;
}

export const confirmationSchema = z
  .string()
  .regex(
    /^[\da-f-]{36}\.[\da-f]{32}\.(\d{1,16}_){0,99}\d{1,16}(\.\d{1,16}){2}$/,
    "Pass it back exactly as it was given.",
  )
  .transform((text): Confirmation => {
    const [replayId = "", filters = "", seqs = "", ...numbers] = text.split(".");
    const [previewedAt = 0, items = 0] = numbers.map(Number);
    return { replayId, filters, lastSeqs: seqs.split("_").map(Number), previewedAt, items };
  });

export function showConfirmation(shown: Confirmation): string {
  return [
    shown.replayId,
    shown.filters,
    shown.lastSeqs.join("_"),
    shown.previewedAt,
    shown.items,
  ].join(".");
}

/** Equal for two scopes that ask for the same. */
export function filtersOf(scope: Omit<Scope, "lastSeq">): string {
  return fingerprint(showScope(scope));
}
