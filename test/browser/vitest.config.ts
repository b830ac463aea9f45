import { defineConfig } from "vitest/config";

// These need Chromium, which `npm test` does not.
export default defineConfig({
  test: {
    dir: import.meta.dirname,
    testTimeout: 300_000,
    hookTimeout: 300_000,
    expect: { poll: { timeout: 60_000, interval: 200 } },
  },
});
