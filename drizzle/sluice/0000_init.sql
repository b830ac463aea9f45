CREATE TABLE `sluice_counters` (
	`kind` text NOT NULL,
	`name` text NOT NULL,
	`counter` text NOT NULL,
	`value` integer NOT NULL,
	PRIMARY KEY(`kind`, `name`, `counter`)
) WITHOUT ROWID;
--> statement-breakpoint
CREATE TABLE `sluice_guard` (
	`lost` integer,
	CONSTRAINT "sluice_lost_race" CHECK(lost IS NULL)
);
--> statement-breakpoint
CREATE TABLE `sluice_pauses` (
	`kind` text NOT NULL,
	`name` text NOT NULL,
	`paused_at` integer NOT NULL,
	PRIMARY KEY(`kind`, `name`)
) WITHOUT ROWID;
--> statement-breakpoint
CREATE TABLE `sluice_deliveries` (
	`seq` integer PRIMARY KEY NOT NULL,
	`key` text NOT NULL,
	`destination` text NOT NULL,
	`name` text,
	`source` text,
	`request_id` text,
	`request_seq` integer,
	`item_index` integer,
	`created_at` integer NOT NULL,
	`status` text DEFAULT 'queued' NOT NULL,
	`generation` integer DEFAULT 0 NOT NULL,
	`claim` text,
	`attempts` text DEFAULT '[]' NOT NULL,
	`failures` integer DEFAULT 0 NOT NULL,
	`not_before` integer,
	`finished_at` integer,
	`body` text NOT NULL,
	CONSTRAINT "sluice_deliveries_known_status" CHECK(status IN ('queued', 'sending', 'retrying', 'dead', 'unknown', 'delivered', 'discarded'))
);
--> statement-breakpoint
CREATE UNIQUE INDEX `sluice_deliveries_key` ON `sluice_deliveries` (`key`);--> statement-breakpoint
CREATE INDEX `sluice_deliveries_origin` ON `sluice_deliveries` (`request_seq`,`item_index`) WHERE request_seq IS NOT NULL;--> statement-breakpoint
CREATE INDEX `sluice_deliveries_status` ON `sluice_deliveries` (`destination`,`status`,`created_at`);--> statement-breakpoint
CREATE INDEX `sluice_deliveries_retry` ON `sluice_deliveries` (`destination`,`not_before`) WHERE status = 'retrying';--> statement-breakpoint
CREATE TABLE `sluice_destinations` (
	`name` text PRIMARY KEY NOT NULL,
	`health` text NOT NULL,
	`last_attempt_at` integer NOT NULL,
	`last_delivered_at` integer
) WITHOUT ROWID;
--> statement-breakpoint
CREATE TABLE `sluice_business_keys` (
	`key` text PRIMARY KEY NOT NULL,
	`fingerprint` text NOT NULL,
	`processed_at` integer NOT NULL,
	`request_id` text NOT NULL,
	`item_index` integer NOT NULL
) WITHOUT ROWID;
--> statement-breakpoint
CREATE TABLE `sluice_events` (
	`source` text NOT NULL,
	`event_key` text NOT NULL,
	`event_type` text,
	`entity` text,
	`fingerprint` text NOT NULL,
	`outcome` text NOT NULL,
	`processed_at` integer NOT NULL,
	`attempt` integer NOT NULL,
	`request_id` text NOT NULL,
	`item_index` integer NOT NULL,
	`permanent` integer NOT NULL,
	PRIMARY KEY(`source`, `event_key`)
) WITHOUT ROWID;
--> statement-breakpoint
CREATE TABLE `sluice_tombstones` (
	`row_id` text NOT NULL,
	`stamp_column` text NOT NULL,
	`stamp` text NOT NULL,
	PRIMARY KEY(`row_id`, `stamp_column`)
) WITHOUT ROWID;
--> statement-breakpoint
CREATE TABLE `sluice_writers` (
	`row_id` text PRIMARY KEY NOT NULL,
	`request_id` text NOT NULL,
	`item_index` integer NOT NULL
) WITHOUT ROWID;
--> statement-breakpoint
CREATE TABLE `sluice_monitor` (
	`id` integer PRIMARY KEY NOT NULL,
	`swept_at` integer,
	`revision` integer DEFAULT 0 NOT NULL,
	`marks` text DEFAULT '[]' NOT NULL,
	`alerts` text DEFAULT '[]' NOT NULL
);
--> statement-breakpoint
CREATE TABLE `sluice_probes` (
	`queue` text PRIMARY KEY NOT NULL,
	`sent_at` integer NOT NULL,
	`arrived_at` integer NOT NULL
) WITHOUT ROWID;
--> statement-breakpoint
CREATE TABLE `sluice_samples` (
	`kind` text NOT NULL,
	`name` text NOT NULL,
	`at` integer NOT NULL,
	`totals` text NOT NULL,
	`lag_ms` integer NOT NULL,
	PRIMARY KEY(`kind`, `name`, `at`)
) WITHOUT ROWID;
--> statement-breakpoint
CREATE TABLE `sluice_audit` (
	`seq` integer PRIMARY KEY NOT NULL,
	`at` integer NOT NULL,
	`actor` text NOT NULL,
	`action` text NOT NULL,
	`subject` text NOT NULL,
	`reason` text NOT NULL,
	`details` text NOT NULL
);
--> statement-breakpoint
CREATE TABLE `sluice_postponed` (
	`replay_seq` integer NOT NULL,
	`request_seq` integer NOT NULL,
	`item_index` integer NOT NULL,
	PRIMARY KEY(`replay_seq`, `request_seq`, `item_index`)
) WITHOUT ROWID;
--> statement-breakpoint
CREATE TABLE `sluice_replays` (
	`seq` integer PRIMARY KEY NOT NULL,
	`id` text NOT NULL,
	`scope` text NOT NULL,
	`total` text NOT NULL,
	`progress` text NOT NULL,
	`status` text DEFAULT 'running' NOT NULL,
	`generation` integer DEFAULT 0 NOT NULL,
	`failures` integer DEFAULT 0 NOT NULL,
	`error` text,
	`actor` text NOT NULL,
	`reason` text NOT NULL,
	`created_at` integer NOT NULL,
	`due_at` integer,
	`finished_at` integer,
	CONSTRAINT "sluice_replays_known_status" CHECK(status IN ('running', 'finished', 'cancelled', 'failed'))
);
--> statement-breakpoint
CREATE UNIQUE INDEX `sluice_replays_id` ON `sluice_replays` (`id`);--> statement-breakpoint
CREATE INDEX `sluice_replays_due` ON `sluice_replays` (`due_at`) WHERE due_at IS NOT NULL;--> statement-breakpoint
CREATE TABLE `sluice_items` (
	`request_seq` integer NOT NULL,
	`item_index` integer NOT NULL,
	`source` text NOT NULL,
	`outcome` text NOT NULL,
	`processed_at` integer NOT NULL,
	`attempt` integer NOT NULL,
	`history` text DEFAULT '[]' NOT NULL,
	`event_id` text,
	`event_key` text,
	`event_type` text,
	`entity` text,
	`code` text,
	`pointer` text,
	`message` text,
	`cause` text,
	`tie` integer DEFAULT 0 NOT NULL,
	`flagged` text,
	`waits_for` text,
	`deadline_at` integer,
	`checked_at` integer,
	`due` integer DEFAULT 0 NOT NULL,
	`edit` text,
	`discarded_at` integer,
	PRIMARY KEY(`request_seq`, `item_index`),
	CONSTRAINT "sluice_items_known_outcome" CHECK(outcome IN ('applied', 'unchanged', 'stale', 'duplicate', 'ignored', 'rejected', 'waiting'))
) WITHOUT ROWID;
--> statement-breakpoint
CREATE INDEX `sluice_items_event` ON `sluice_items` (`source`,`event_id`) WHERE event_id IS NOT NULL;--> statement-breakpoint
CREATE INDEX `sluice_items_entity` ON `sluice_items` (`source`,`entity`) WHERE entity IS NOT NULL;--> statement-breakpoint
CREATE INDEX `sluice_items_dead` ON `sluice_items` (`source`,`cause`) WHERE outcome = 'rejected' AND discarded_at IS NULL;--> statement-breakpoint
CREATE INDEX `sluice_items_due` ON `sluice_items` (`request_seq`) WHERE due = 1;--> statement-breakpoint
CREATE INDEX `sluice_items_waiting` ON `sluice_items` (`waits_for`) WHERE checked_at IS NOT NULL;--> statement-breakpoint
CREATE INDEX `sluice_items_checked` ON `sluice_items` (`checked_at`) WHERE checked_at IS NOT NULL;--> statement-breakpoint
CREATE INDEX `sluice_items_deadline` ON `sluice_items` (`deadline_at`) WHERE checked_at IS NOT NULL;--> statement-breakpoint
CREATE TABLE `sluice_payloads` (
	`request_seq` integer NOT NULL,
	`part` integer NOT NULL,
	`text` text NOT NULL
);
--> statement-breakpoint
CREATE UNIQUE INDEX `sluice_payloads_part` ON `sluice_payloads` (`request_seq`,`part`);--> statement-breakpoint
CREATE TABLE `sluice_requests` (
	`seq` integer PRIMARY KEY AUTOINCREMENT NOT NULL,
	`id` text NOT NULL,
	`source` text NOT NULL,
	`received_at` integer NOT NULL,
	`item_count` integer NOT NULL,
	`size_bytes` integer NOT NULL,
	`layout` text NOT NULL,
	`headers` text NOT NULL,
	`idempotency_key` text,
	`body_hash` text,
	`status` text DEFAULT 'queued' NOT NULL,
	`generation` integer DEFAULT 0 NOT NULL,
	`revision` integer DEFAULT 0 NOT NULL,
	`cursor` integer DEFAULT 0 NOT NULL,
	`counts` text DEFAULT '{}' NOT NULL,
	`attempts` text DEFAULT '[]' NOT NULL,
	`failures` integer DEFAULT 0 NOT NULL,
	`not_before` integer,
	`due_at` integer,
	`resends` integer DEFAULT 0 NOT NULL,
	`finished_at` integer,
	`settled_at` integer,
	`payload_pruned` integer DEFAULT 0 NOT NULL,
	CONSTRAINT "sluice_requests_known_status" CHECK(status IN ('queued', 'processing', 'retrying', 'waiting', 'succeeded', 'partial', 'failed', 'dead'))
);
--> statement-breakpoint
CREATE UNIQUE INDEX `sluice_requests_id` ON `sluice_requests` (`id`);--> statement-breakpoint
CREATE UNIQUE INDEX `sluice_requests_idempotency` ON `sluice_requests` (`source`,`idempotency_key`) WHERE idempotency_key IS NOT NULL;--> statement-breakpoint
CREATE INDEX `sluice_requests_status` ON `sluice_requests` (`source`,`status`,`received_at`);--> statement-breakpoint
CREATE INDEX `sluice_requests_due` ON `sluice_requests` (`source`,`due_at`) WHERE due_at IS NOT NULL;--> statement-breakpoint
CREATE INDEX `sluice_requests_settled` ON `sluice_requests` (`payload_pruned`,`settled_at`) WHERE settled_at IS NOT NULL;