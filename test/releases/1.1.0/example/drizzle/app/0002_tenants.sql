CREATE TABLE `meter_readings` (
	`tenant` text NOT NULL,
	`device_id` text NOT NULL,
	`at` text NOT NULL,
	`value` real NOT NULL,
	`stamp` text,
	PRIMARY KEY(`tenant`, `device_id`, `at`)
);
