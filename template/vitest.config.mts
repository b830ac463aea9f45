import { cloudflareTest, readD1Migrations } from "@cloudflare/vitest-pool-workers";
import { defineConfig } from "vitest/config";

const bindings = {
  INGEST_TOKEN: "test-token",
  SLUICE_MIGRATIONS: await readD1Migrations("node_modules/sluice-d1/drizzle/sluice"),
  MIGRATIONS: await readD1Migrations("migrations"),
};

export default defineConfig({
  plugins: [
    cloudflareTest({
      wrangler: { configPath: "./wrangler.toml" },
      miniflare: { bindings },
    }),
  ],
  test: { setupFiles: ["test/setup.ts"] },
});
