import { resolve } from "node:path";
import { cloudflareTest, readD1Migrations } from "@cloudflare/vitest-pool-workers";
import { defineConfig } from "vitest/config";

const migrations = [
  ...(await readD1Migrations("drizzle/sluice")),
  ...(await readD1Migrations("drizzle/app")),
];

/** Hundreds of modules, which each new runtime would load one by one. */
const PREBUNDLED = [
  "@hono/zod-openapi",
  "drizzle-orm",
  "drizzle-orm/casing",
  "drizzle-orm/sqlite-core",
  "hono",
  "hono/body-limit",
  "hono/cookie",
  "hono/csrf",
  "hono/http-exception",
  "hono/jsx",
  "hono/jsx/jsx-dev-runtime",
  "hono/jsx/jsx-runtime",
  "hono/jsx-renderer",
  "hono/secure-headers",
  "stripe",
  "zod",
];

/** A test file runs in workerd, unless its name says otherwise. */
const IN_NODE = "test/**/*.node.test.ts";

/** These have a config and an npm script of their own. */
const SLOW_SUITES = ["test/browser/**", "test/journeys/**"];

const workerd = cloudflareTest({
  // Otherwise workerd prints a native stack for each connection that a test resets.
  verbose: false,
  miniflare: {
    compatibilityDate: "2026-08-15",
    d1Databases: ["DB", "DB_2", "DB_3", "DB_4"],
    r2Buckets: ["BUCKET"],
    bindings: { MIGRATIONS: migrations.flatMap(({ queries }) => queries) },
  },
});

export default defineConfig({
  // The frozen releases import the library by its published name.
  resolve: {
    alias: {
      "sluice-d1/testing": resolve("src/testing.ts"),
      "sluice-d1": resolve("src/sluice.ts"),
    },
  },
  test: {
    testTimeout: 120_000,
    // The default leaves a core free, which on two is half of the machine.
    maxWorkers: "100%",
    // Each worker loads Sluice once, for all its files. `startSluice` empties the database.
    isolate: false,
    restoreMocks: true,
    projects: [
      {
        extends: true,
        plugins: [workerd],
        test: {
          name: "workerd",
          include: ["test/**/*.test.ts"],
          exclude: [IN_NODE, ...SLOW_SUITES],
          globalSetup: "test/support/receiver-server.ts",
          deps: { optimizer: { ssr: { enabled: true, include: PREBUNDLED } } },
        },
      },
      { extends: true, test: { name: "node", include: [IN_NODE] } },
    ],
  },
});
