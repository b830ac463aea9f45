import { defineConfig } from "vitest/config";

// These start real processes and install real packages, which is too slow for `npm test`.
export default defineConfig({
  test: {
    dir: import.meta.dirname,
    // One journey waits minutes for the cron, and another can work meanwhile.
    maxWorkers: 2,
    testTimeout: 600_000,
    hookTimeout: 600_000,
    expect: { poll: { timeout: 120_000, interval: 200 } },
  },
});
