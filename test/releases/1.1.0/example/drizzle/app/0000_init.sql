CREATE TABLE `accounting_entries` (
	`purchase_id` text PRIMARY KEY NOT NULL,
	`amount_minor` integer NOT NULL
);
--> statement-breakpoint
CREATE TABLE `bonus_balances` (
	`customer_id` text PRIMARY KEY NOT NULL,
	`points` integer NOT NULL
);
--> statement-breakpoint
CREATE TABLE `github_issues` (
	`id` text PRIMARY KEY NOT NULL,
	`repository` text NOT NULL,
	`number` integer NOT NULL,
	`title` text NOT NULL,
	`state` text NOT NULL,
	`stamp` text
);
--> statement-breakpoint
CREATE TABLE `purchases` (
	`id` text PRIMARY KEY NOT NULL,
	`customer_id` text NOT NULL,
	`status` text NOT NULL,
	`amount_minor` integer NOT NULL,
	`stamp` text
);
--> statement-breakpoint
CREATE TABLE `readings` (
	`device_id` text NOT NULL,
	`at` text NOT NULL,
	`value` real NOT NULL,
	`label` text,
	`stamp` text,
	PRIMARY KEY(`device_id`, `at`)
);
