import { spawnSync } from "node:child_process";
import {
  appendFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import { Command } from "commander";
import { CommandError } from "../exit.ts";
import { packageRoot } from "../package.ts";
import { askYesOrNo, canAsk } from "../terminal/confirm.ts";
import { writeProjectManifest } from "./project-manifest.ts";

const TEMPLATE = join(packageRoot, "template");

/** What the template calls its Worker, its database and the stem of its queues. */
const TEMPLATE_NAME = "my-inbox";

/** A queue's name holds 63 characters, and the longest adds "-deliveries-dlq" to this one. */
const MAX_NAME_CHARS = 48;

const IGNORED = ["node_modules/", ".wrangler/", ".dev.vars*", "!.dev.vars.example", ".env*"];

const BUCKET_QUESTION =
  "Add an R2 bucket? It takes requests while D1 is away, and files of up to 100 MiB. To deploy " +
  "it, your Cloudflare account needs R2.";

const BUCKET_SECTION = `
# Optional. It takes requests while D1 is away, and holds large payloads.
[[r2_buckets]]
binding = "PAYLOADS"
bucket_name = "${TEMPLATE_NAME}-payloads"
`;

interface InitOptions {
  install: boolean;
  bucket?: boolean;
}

export const initCommand = new Command("init")
  .description("write a small working project: one table, one source and one test")
  .argument("<dir>", "the project's folder, whose name becomes the Worker's")
  .option("--bucket", "add an R2 bucket, for outages of D1 and for large files")
  .option("--no-bucket", "add none, and do not ask")
  .option("--no-install", "do not run `npm install`")
  .action(init);

async function init(dir: string, { install, bucket }: InitOptions): Promise<void> {
  const root = resolve(dir);
  const name = workerName(basename(root));
  const files = templateFiles();
  const taken = [...files, "wrangler.json", "wrangler.jsonc"].filter((file) =>
    existsSync(join(root, file)),
  );
  if (taken.length > 0) {
    throw new CommandError(`${dir} already has ${taken.join(", ")}. Choose an empty folder.`);
  }
  if (existsSync(root) && !existsSync(`${root}/`)) throw new CommandError(`${dir} is a file.`);
  const hasBucket = bucket ?? (canAsk() && (await askYesOrNo(BUCKET_QUESTION)));

  mkdirSync(root, { recursive: true });
  writeProjectManifest(root, name);
  for (const file of files) {
    const addition = hasBucket && file === "wrangler.toml" ? BUCKET_SECTION : "";
    const text = readFileSync(join(TEMPLATE, file), "utf8") + addition;
    mkdirSync(dirname(join(root, file)), { recursive: true });
    writeFileSync(join(root, file), text.replaceAll(TEMPLATE_NAME, name));
  }
  const gitignore = join(root, ".gitignore");
  appendFileSync(gitignore, `${existsSync(gitignore) ? "\n" : ""}${IGNORED.join("\n")}\n`);

  if (
    install &&
    spawnSync("npm install", { cwd: root, stdio: "inherit", shell: true }).status !== 0
  ) {
    throw new CommandError(`The project is written, but \`npm install\` failed in ${dir}.`);
  }
  const steps = [...(install ? [] : ["npm install"]), "npm start"];
  console.log(`\nMade ${name} in ${root}. Next, in that folder:\n\n  ${steps.join("\n  ")}\n`);
}

function templateFiles(): string[] {
  return readdirSync(TEMPLATE, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => relative(TEMPLATE, join(entry.parentPath, entry.name)));
}

/** Cloudflare allows lower-case letters, digits and inner dashes. */
function workerName(folder: string): string {
  const words = folder
    .toLowerCase()
    .slice(0, MAX_NAME_CHARS)
    .match(/[a-z0-9]+/g);
  return words?.join("-") ?? TEMPLATE_NAME;
}
