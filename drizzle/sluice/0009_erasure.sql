CREATE TABLE `sluice_erased_subjects` (
	`hash` text PRIMARY KEY NOT NULL
) WITHOUT ROWID;
--> statement-breakpoint
CREATE TABLE `sluice_erasures` (
	`seq` integer PRIMARY KEY NOT NULL,
	`id` text NOT NULL,
	`subjects` text NOT NULL,
	`status` text DEFAULT 'running' NOT NULL,
	`revision` integer DEFAULT 0 NOT NULL,
	`progress` text NOT NULL,
	`counts` text DEFAULT '{}' NOT NULL,
	`waits_for` text,
	`error` text,
	`actor` text NOT NULL,
	`reason` text NOT NULL,
	`created_at` integer NOT NULL,
	`due_at` integer,
	`finished_at` integer,
	CONSTRAINT "sluice_erasures_known_status" CHECK(status IN ('running', 'finished', 'failed'))
);
--> statement-breakpoint
CREATE UNIQUE INDEX `sluice_erasures_id` ON `sluice_erasures` (`id`);--> statement-breakpoint
CREATE INDEX `sluice_erasures_due` ON `sluice_erasures` (`due_at`) WHERE due_at IS NOT NULL;--> statement-breakpoint
CREATE TABLE `sluice_to_blank` (
	`request_seq` integer NOT NULL,
	`item_index` integer NOT NULL,
	`subject` text NOT NULL,
	`erasure_seq` integer,
	`created_at` integer NOT NULL,
	`due_at` integer NOT NULL,
	PRIMARY KEY(`request_seq`, `item_index`)
) WITHOUT ROWID;
--> statement-breakpoint
CREATE INDEX `sluice_to_blank_due` ON `sluice_to_blank` (`due_at`);--> statement-breakpoint
ALTER TABLE `sluice_deliveries` ADD `subject` text;--> statement-breakpoint
ALTER TABLE `sluice_deliveries` ADD `erased_at` integer;--> statement-breakpoint
ALTER TABLE `sluice_items` ADD `subject` text;--> statement-breakpoint
ALTER TABLE `sluice_items` ADD `blanked` integer DEFAULT 0 NOT NULL;