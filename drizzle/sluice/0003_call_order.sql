DROP INDEX `sluice_deliveries_status`;--> statement-breakpoint
ALTER TABLE `sluice_deliveries` ADD `method` text DEFAULT 'POST' NOT NULL;--> statement-breakpoint
ALTER TABLE `sluice_deliveries` ADD `path` text;--> statement-breakpoint
ALTER TABLE `sluice_deliveries` ADD `format` text DEFAULT 'json' NOT NULL;--> statement-breakpoint
ALTER TABLE `sluice_deliveries` ADD `order_key` text;--> statement-breakpoint
ALTER TABLE `sluice_deliveries` ADD `blocked` integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE `sluice_deliveries` ADD `topic` text;--> statement-breakpoint
ALTER TABLE `sluice_deliveries` ADD `topic_columns` text;--> statement-breakpoint
ALTER TABLE `sluice_deliveries` ADD `replaced_by` text;--> statement-breakpoint
ALTER TABLE `sluice_deliveries` ADD `first_tried_at` integer;--> statement-breakpoint
ALTER TABLE `sluice_deliveries` ADD `reply_request_id` text;--> statement-breakpoint
CREATE INDEX `sluice_deliveries_order` ON `sluice_deliveries` (`destination`,`order_key`,`status`) WHERE order_key IS NOT NULL;--> statement-breakpoint
CREATE INDEX `sluice_deliveries_topic` ON `sluice_deliveries` (`topic`) WHERE topic IS NOT NULL AND status != 'delivered' AND status != 'discarded';--> statement-breakpoint
CREATE INDEX `sluice_deliveries_status` ON `sluice_deliveries` (`destination`,`status`,`blocked`,`created_at`);--> statement-breakpoint
ALTER TABLE `sluice_destinations` ADD `next_call_at` integer;