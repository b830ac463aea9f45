// biome-ignore-all lint/style/noRestrictedImports: only the types of answers, never code.
/// <reference types="@cloudflare/workers-types" />
export type { SourceDescription } from "../entry/routes/sources.ts";
export type { Receipt, RequestSummary } from "../pipeline/receipt.ts";
export type { Delivery } from "../pipeline/show-deliveries.ts";
export type { DestinationStatus, SourceStatus, Status } from "../pipeline/status.ts";
