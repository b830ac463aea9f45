ALTER TABLE `sluice_requests` ADD `snapshot` text;--> statement-breakpoint
CREATE INDEX `sluice_requests_held` ON `sluice_requests` (`source`) WHERE snapshot ->> 'hold' IS NOT NULL;