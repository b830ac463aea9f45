import { z } from "zod";
import { fingerprint } from "../../formats/fingerprint.ts";
import type { Scope } from "../../formats/replay.ts";
import { showScope } from "./show-replays.ts";

/** What a dry run showed. The caller keeps it, since a dry run writes nothing. */
export interface Confirmation extends Required<Pick<Scope, "lastSeq" | "previewedAt">> {
  /** Chosen in advance, so that a confirmation starts one replay however often it is sent. */
  replayId: string;
  filters: string;
  items: number;
}

export const confirmationSchema = z
  .string()
  .regex(/^[\da-f-]{36}\.[\da-f]{32}(\.\d{1,16}){3}$/, "Pass it back exactly as it was given.")
  .transform((text): Confirmation => {
    const [replayId = "", filters = "", ...numbers] = text.split(".");
    const [lastSeq = 0, previewedAt = 0, items = 0] = numbers.map(Number);
    return { replayId, filters, lastSeq, previewedAt, items };
  });

export function showConfirmation(shown: Confirmation): string {
  return [shown.replayId, shown.filters, shown.lastSeq, shown.previewedAt, shown.items].join(".");
}

/** Equal for two scopes that ask for the same. */
export function filtersOf(scope: Omit<Scope, "lastSeq">): string {
  return fingerprint(showScope(scope));
}
