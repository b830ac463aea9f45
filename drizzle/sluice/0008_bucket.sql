CREATE TABLE `sluice_aliases` (
	`id` text PRIMARY KEY NOT NULL,
	`request_id` text NOT NULL
) WITHOUT ROWID;
--> statement-breakpoint
CREATE INDEX `sluice_aliases_request` ON `sluice_aliases` (`request_id`);--> statement-breakpoint
ALTER TABLE `sluice_payloads` ADD `objects` text;--> statement-breakpoint
ALTER TABLE `sluice_requests` ADD `late_seq` integer;--> statement-breakpoint
CREATE INDEX `sluice_requests_late` ON `sluice_requests` (`late_seq`) WHERE late_seq IS NOT NULL;