ALTER TABLE `sluice_events` ADD `reads` text;--> statement-breakpoint
ALTER TABLE `sluice_items` ADD `expired` integer DEFAULT 0 NOT NULL;