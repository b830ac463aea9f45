// biome-ignore-all lint/style/noRestrictedImports: only the types of answers, never code.
/// <reference types="@cloudflare/workers-types" />

export type { DrillReport } from "../entry/drill/drill.ts";
export type { Sources } from "../pipeline/describe-sources.ts";
export type { Discarded } from "../pipeline/discard.ts";
export type { Checkup } from "../pipeline/doctor.ts";
export type { AuditPage } from "../pipeline/list-audit.ts";
export type { DeadLetterPage, GroupPage } from "../pipeline/list-dead-letters.ts";
export type { DeliveryPage, FullDelivery } from "../pipeline/list-deliveries.ts";
export type { RequestPage } from "../pipeline/list-requests.ts";
export type { PauseState } from "../pipeline/pause.ts";
export type { Preview, PreviewItem } from "../pipeline/preview.ts";
export type { Item } from "../pipeline/read-payload.ts";
export type { Receipt, RequestSummary } from "../pipeline/receipt.ts";
export type { Reconciliation } from "../pipeline/reconcile.ts";
export type { Resent } from "../pipeline/resend-group.ts";
export type { StampReset } from "../pipeline/reset-stamp.ts";
export type { Delivery } from "../pipeline/show-deliveries.ts";
export type { Replay, ReplayPage } from "../pipeline/show-replays.ts";
export type { RowKey } from "../pipeline/show-rows.ts";
export type { StartedReplay } from "../pipeline/start-replay.ts";
export type { DestinationStatus, SourceStatus, Status } from "../pipeline/status.ts";
export type { Arrival, Trace } from "../pipeline/trace.ts";
export type { RowTrace } from "../pipeline/trace-row.ts";
