import { stripVTControlCharacters } from "node:util";
import { CommandError } from "../exit.ts";
import type { DatabaseBinding } from "../migrate/migrations.ts";
import type { Project } from "./project.ts";
import { listIn, runWrangler, tryWrangler } from "./wrangler.ts";

/** `wrangler deploy` would create it too, but only after the migrations needed it. */
export async function ensureDatabase(project: Project, database: DatabaseBinding): Promise<void> {
  const { binding, database_id: id, database_name: name, jurisdiction } = database;
  if (id) return console.log(`Database ${name ?? id}: bound by its id`);
  if (!name) throw new CommandError(`Give the D1 binding "${binding}" a database_name.`);
  const existing = namesIn(await runWrangler(project, ["d1", "list", "--json"]));
  if (existing.includes(name)) return console.log(`Database ${name}: exists`);
  const where = jurisdiction ? ["--jurisdiction", jurisdiction] : [];
  await runWrangler(project, ["d1", "create", name, ...where]);
  console.log(`Database ${name}: created`);
}

/** Every queue that the Worker writes to, reads from or dead-letters into. */
export function queueNames({ config }: Project): string[] {
  const { producers = [], consumers = [] } = config.queues;
  const names = [
    ...producers.map(({ queue }) => queue),
    ...consumers.flatMap(({ queue, dead_letter_queue }) => [queue, dead_letter_queue]),
  ];
  return [...new Set(names.filter((name) => name !== undefined))];
}

/** `wrangler deploy` creates only queues with a producer, which a dead-letter queue lacks. */
export async function ensureQueue(project: Project, name: string): Promise<void> {
  const found = await lookUp(project, ["queues", "info", name], /Queue ".*" does not exist/);
  if (found === undefined) await runWrangler(project, ["queues", "create", name]);
  console.log(`Queue ${name}: ${found === undefined ? "created" : "exists"}`);
}

export async function deployedSecretNames(project: Project): Promise<string[]> {
  const list = await lookUp(project, ["secret", "list"], /Worker ".*".* not found/);
  return list === undefined ? [] : namesIn(list);
}

/**
 * Undefined only if wrangler says that the resource does not exist. Any other failure throws:
 * treating it as "absent" would replace the secrets that senders are using.
 */
async function lookUp(
  project: Project,
  args: readonly string[],
  absent: RegExp,
): Promise<string | undefined> {
  const result = await tryWrangler(project, args);
  if (result.ok) return result.stdout;
  if (absent.test(stripVTControlCharacters(result.message))) return undefined;
  throw new CommandError(result.message);
}

function namesIn(output: string): string[] {
  return listIn<{ name: string }>(output).map(({ name }) => name);
}
