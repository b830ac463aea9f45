import { applyD1Migrations, type D1Migration } from "cloudflare:test";
import { env } from "cloudflare:workers";

declare global {
  namespace Cloudflare {
    interface Env {
      DB: D1Database;
      INGEST_TOKEN: string;
      SLUICE_MIGRATIONS: D1Migration[];
      MIGRATIONS: D1Migration[];
    }
  }
}

await applyD1Migrations(env.DB, env.SLUICE_MIGRATIONS, "sluice_migrations");
await applyD1Migrations(env.DB, env.MIGRATIONS);
