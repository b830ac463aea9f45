ALTER TABLE `sluice_counters` ADD `raised_at` integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE `sluice_counters` ADD `minute_start_value` integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE `sluice_items` ADD `ended_before` integer DEFAULT 0 NOT NULL;