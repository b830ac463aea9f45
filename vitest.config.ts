import { cloudflareTest, readD1Migrations } from "@cloudflare/vitest-pool-workers";
import { defineConfig } from "vitest/config";

const migrations = [
  ...(await readD1Migrations("drizzle/sluice")),
  ...(await readD1Migrations("drizzle/app")),
];

/** Each test file loads every module afresh, and these are hundreds of modules. */
const PREBUNDLED = [
  "drizzle-orm",
  "drizzle-orm/casing",
  "drizzle-orm/sqlite-core",
  "stripe",
  "zod",
];

export default defineConfig({
  test: {
    testTimeout: 120_000,
    // The default leaves a core free, which on two is half of the machine.
    maxWorkers: "100%",
    projects: [
      {
        extends: true,
        plugins: [
          cloudflareTest({
            // Otherwise workerd prints a native stack for each connection that a test resets.
            verbose: false,
            miniflare: {
              compatibilityDate: "2026-08-15",
              d1Databases: ["DB"],
              bindings: { MIGRATIONS: migrations.flatMap(({ queries }) => queries) },
            },
          }),
        ],
        test: {
          name: "workerd",
          include: ["test/*.test.ts"],
          deps: { optimizer: { ssr: { enabled: true, include: PREBUNDLED } } },
          globalSetup: "test/support/receiver-server.ts",
        },
      },
      { extends: true, test: { name: "node", include: ["test/node/*.test.ts"] } },
    ],
  },
});
