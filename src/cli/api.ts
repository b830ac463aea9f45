// biome-ignore-all lint/style/noRestrictedImports: only the types of answers, never code.
/// <reference types="@cloudflare/workers-types" />

export type { DrillReport } from "../entry/drill/drill.ts";
export type { Checkup } from "../pipeline/check/doctor.ts";
export type { Preview, PreviewItem } from "../pipeline/check/preview.ts";
export type { Reconciliation } from "../pipeline/check/reconcile.ts";
export type { Discarded } from "../pipeline/correct/discard.ts";
export type { PauseState } from "../pipeline/correct/pause.ts";
export type { Resent } from "../pipeline/correct/resend-group.ts";
export type { StampReset } from "../pipeline/correct/reset-stamp.ts";
export type { Sources } from "../pipeline/find/describe-sources.ts";
export type { AuditPage } from "../pipeline/find/list-audit.ts";
export type { DeadLetterPage, GroupPage } from "../pipeline/find/list-dead-letters.ts";
export type { DeliveryPage, FullDelivery } from "../pipeline/find/list-deliveries.ts";
export type { RequestPage } from "../pipeline/find/list-requests.ts";
export type { Item } from "../pipeline/find/read-payload.ts";
export type { Receipt, RequestSummary } from "../pipeline/find/receipt.ts";
export type { Delivery } from "../pipeline/find/show-deliveries.ts";
export type { RowKey } from "../pipeline/find/show-rows.ts";
export type { Arrival, Trace } from "../pipeline/find/trace.ts";
export type { RowTrace } from "../pipeline/find/trace-row.ts";
export type { DestinationStatus, SourceStatus, Status } from "../pipeline/monitor/status.ts";
export type { Replay, ReplayPage } from "../pipeline/replay/show-replays.ts";
export type { StartedReplay } from "../pipeline/replay/start-replay.ts";
