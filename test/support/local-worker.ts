import { execFileSync } from "node:child_process";
import { globSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { convertV4MiniflareOptions, Miniflare } from "miniflare";
import { unstable_getMiniflareWorkerOptions } from "wrangler";

export const TOKEN = "token-for-local-runs";

/** Another program on the same database: it runs the SQL that it is sent, as one batch. */
const NEIGHBOUR = `export default {
  async fetch(request, env) {
    const { binding, statements } = await request.json();
    const DB = env[binding];
    return Response.json(await DB.batch(statements.map((text) => DB.prepare(text))));
  },
};`;

const scratchFolder = () => mkdtempSync(join(tmpdir(), "sluice-"));

/** The bundle that `wrangler deploy` would upload for this entry. */
export const buildWorker = (entry: string) => bundle([entry]);

/** The bundle that `wrangler deploy` would upload for the project in this folder. */
export const buildProject = (project: string) =>
  bundle(["--config", join(project, "wrangler.toml")]);

function bundle(args: string[]): string {
  const folder = scratchFolder();
  execFileSync("npx", ["wrangler", "deploy", ...args, "--dry-run", "--outdir", folder]);
  const script = readFileSync(globSync(join(folder, "*.js"))[0], "utf8");
  rmSync(folder, { recursive: true });
  return script.replace(/^\/\/# sourceMappingURL=.*/m, "");
}

/** The statements of Sluice's migrations in `library`, and those of the example app in `project`. */
export function readMigrations(project = ".", library = "."): string[] {
  const folders = [join(project, "drizzle/app"), join(library, "drizzle/sluice")];
  const files = folders.flatMap((folder) => globSync(join(folder, "*.sql")).sort());
  return files.flatMap((file) => readFileSync(file, "utf8").split("--> statement-breakpoint"));
}

/** Runs a bundle on Miniflare, with the queues of the project's wrangler.toml and a migrated D1 on disk. */
export async function startWorker(
  script: string,
  {
    project = ".",
    library = ".",
    variables = {},
    consumerSettings = {},
    buckets = undefined,
    moreDatabases = [],
    compatibilityFlags = [],
    ...settings
  } = {},
) {
  const folder = scratchFolder();
  const { compatibilityDate, d1Databases, r2Buckets, queueProducers, queueConsumers } =
    unstable_getMiniflareWorkerOptions(join(project, "wrangler.toml")).workerOptions;
  for (const consumer of Object.values(queueConsumers)) Object.assign(consumer, consumerSettings);
  const databases = {
    ...d1Databases,
    ...Object.fromEntries(moreDatabases.map((name) => [name, name])),
  };
  const common = {
    modules: true,
    compatibilityDate,
    compatibilityFlags,
    d1Databases: databases,
    r2Buckets: buckets ?? r2Buckets,
  };
  const bindings = { INGEST_TOKEN: TOKEN, ADMIN_TOKEN: TOKEN, API_KEY_SECRET: TOKEN, ...variables };
  const optionsFor = (script: string) =>
    convertV4MiniflareOptions({
      cf: false,
      resourcePersistencePath: folder,
      handleStructuredLogs: () => {},
      ...settings,
      workers: [
        { ...common, name: "worker", script, bindings, queueProducers, queueConsumers },
        { ...common, name: "neighbour", script: NEIGHBOUR, routes: ["*/sql"] },
      ],
    });
  const miniflare = new Miniflare(optionsFor(script));
  const url = await miniflare.ready;

  /** Returns D1's result for the last statement. */
  async function sqlIn(binding: string, ...statements: string[]) {
    const body = JSON.stringify({ binding, statements });
    const response = await fetch(new URL("/sql", url), { method: "POST", body });
    if (!response.ok) throw new Error(await response.text());
    return (await response.json()).at(-1);
  }
  for (const name of ["DB", ...moreDatabases])
    await sqlIn(name, ...readMigrations(project, library));

  return {
    url,
    miniflare,
    sqlIn,
    sql: (...statements: string[]) => sqlIn("DB", ...statements),
    /** Replaces the code. The URL and the database stay. */
    deploy: (script: string) => miniflare.setOptions({ ...optionsFor(script), port: +url.port }),
    async stop() {
      await miniflare.dispose();
      rmSync(folder, { recursive: true });
    },
  };
}
