CREATE TABLE `sluice_identity` (
	`number` integer PRIMARY KEY NOT NULL
);
--> statement-breakpoint
CREATE TABLE `sluice_keys` (
	`seq` integer PRIMARY KEY NOT NULL,
	`id` text NOT NULL,
	`source` text NOT NULL,
	`tenant` text NOT NULL,
	`secret_id` text NOT NULL,
	`created_at` integer NOT NULL,
	`revoked_at` integer,
	`in_bucket` integer DEFAULT 0 NOT NULL
);
--> statement-breakpoint
CREATE UNIQUE INDEX `sluice_keys_id` ON `sluice_keys` (`id`);--> statement-breakpoint
CREATE INDEX `sluice_keys_tenant` ON `sluice_keys` (`tenant`);--> statement-breakpoint
CREATE INDEX `sluice_keys_revoked` ON `sluice_keys` (`in_bucket`,`id`) WHERE revoked_at IS NOT NULL;--> statement-breakpoint
CREATE TABLE `sluice_placements` (
	`seq` integer PRIMARY KEY NOT NULL,
	`kind` text NOT NULL,
	`name` text NOT NULL,
	`database` integer NOT NULL
);
--> statement-breakpoint
CREATE UNIQUE INDEX `sluice_placements_name` ON `sluice_placements` (`kind`,`name`,`database`);--> statement-breakpoint
CREATE INDEX `sluice_placements_database` ON `sluice_placements` (`database`);--> statement-breakpoint
ALTER TABLE `sluice_deliveries` ADD `tenant` text;--> statement-breakpoint
ALTER TABLE `sluice_erasures` ADD `tenant` text;--> statement-breakpoint
ALTER TABLE `sluice_erasures` ADD `databases` text;--> statement-breakpoint
ALTER TABLE `sluice_requests` ADD `tenant` text;--> statement-breakpoint
CREATE INDEX `sluice_requests_tenant` ON `sluice_requests` (`tenant`,`source`,`received_at`) WHERE tenant IS NOT NULL;