import { basename } from "node:path";
import { CommandError } from "../exit.ts";
import type { Project } from "./project.ts";
import { runWrangler, tryWrangler } from "./wrangler.ts";

/** Error codes of Cloudflare's API, as wrangler prints them. */
const NO_SUCH_BUCKET = "[code: 10006]";
const R2_NOT_ENABLED = "[code: 10042]";
const NOT_PERMITTED = "[code: 10000]";

interface NamedBucket {
  binding: string;
  name: string;
  jurisdiction?: string;
}

/** Each bucket that the Worker binds by name. Wrangler names and creates any other. */
export function namedBuckets({ config }: Project): NamedBucket[] {
  return config.r2_buckets.flatMap(({ binding, bucket_name: name, jurisdiction }) =>
    name ? { binding, name, jurisdiction } : [],
  );
}

/** `wrangler deploy` would create it too, but would find that R2 is off only after the migrations. */
export async function ensureBucket(project: Project, bucket: NamedBucket): Promise<void> {
  const { name, jurisdiction } = bucket;
  const which = [name, ...(jurisdiction ? ["--jurisdiction", jurisdiction] : [])];
  const found = await tryWrangler(project, ["r2", "bucket", "info", ...which]);
  if (found.ok) return console.log(`Bucket ${name}: exists`);
  if (found.message.includes(R2_NOT_ENABLED)) throw lacksR2(project, bucket);
  // Wrangler deploys with such a token, as long as the bucket exists.
  if (found.message.includes(NOT_PERMITTED)) {
    return console.error(
      `Warning: This login has no rights on R2, so the bucket ${name} was not checked. If it is ` +
        'missing, the upload fails: give the token edit rights on "Workers R2 Storage".',
    );
  }
  if (!found.message.includes(NO_SUCH_BUCKET)) throw new CommandError(found.message);
  await runWrangler(project, ["r2", "bucket", "create", ...which]);
  console.log(`Bucket ${name}: created`);
}

function lacksR2({ configPath }: Project, { binding, name }: NamedBucket): CommandError {
  return new CommandError(
    [
      `The bucket ${name} needs R2, which this Cloudflare account has not enabled. Nothing was changed.`,
      "Enable it in Cloudflare's dashboard, under R2 Object Storage, and deploy again.",
      `Or, if the bucket was never used, remove the binding ${binding} from r2_buckets in ` +
        `${basename(configPath)}. Without one, Sluice needs D1 to accept a request, and takes no large files.`,
    ].join("\n"),
  );
}
