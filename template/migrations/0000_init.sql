CREATE TABLE `readings` (
	`device_id` text NOT NULL,
	`at` text NOT NULL,
	`value` real NOT NULL,
	`stamp` text,
	PRIMARY KEY(`device_id`, `at`)
);
