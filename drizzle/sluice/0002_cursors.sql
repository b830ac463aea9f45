CREATE TABLE `sluice_backlogs` (
	`source` text PRIMARY KEY NOT NULL,
	`generation` integer NOT NULL,
	`received_at` integer NOT NULL,
	`seq` integer NOT NULL,
	`started_at` integer NOT NULL,
	`due_at` integer NOT NULL
) WITHOUT ROWID;
--> statement-breakpoint
CREATE TABLE `sluice_cursors` (
	`scan` text PRIMARY KEY NOT NULL,
	`at` integer NOT NULL,
	`seq` integer NOT NULL
) WITHOUT ROWID;
