// biome-ignore-all lint/style/noRestrictedImports: only the types of answers, never code.
/// <reference types="@cloudflare/workers-types" />

export type { AuditPage } from "../admin/audit/list-audit.ts";
export type { Discarded } from "../admin/dead-letters/discard.ts";
export type { DeadLetterPage, GroupPage } from "../admin/dead-letters/list-dead-letters.ts";
export type { Resent } from "../admin/dead-letters/resend-group.ts";
export type { DeliveryPage, FullDelivery } from "../admin/deliveries/list-deliveries.ts";
export type { Checkup } from "../admin/doctor/doctor.ts";
export type { Replay, ReplayPage } from "../admin/replays/show-replays.ts";
export type { StartedReplay } from "../admin/replays/start-replay.ts";
export type { RequestPage } from "../admin/requests/list-requests.ts";
export type { Item } from "../admin/requests/read-payload.ts";
export type { StampReset } from "../admin/rows/reset-stamp.ts";
export type { RowKey } from "../admin/rows/show-rows.ts";
export type { RowTrace } from "../admin/rows/trace-row.ts";
export type { Sources } from "../admin/sources/describe-sources.ts";
export type { PauseState } from "../admin/sources/pause.ts";
export type { Arrival, Trace } from "../admin/trace/trace.ts";
export type { Preview, PreviewItem } from "../admin/trials/preview.ts";
export type { Reconciliation } from "../admin/trials/reconcile.ts";
export type { DrillReport } from "../drill/drill.ts";
export type { Receipt, RequestSummary } from "../inbox/receipt.ts";
export type { DestinationStatus, SourceStatus, Status } from "../monitor/status.ts";
export type { Delivery } from "../outbox/show-deliveries.ts";
