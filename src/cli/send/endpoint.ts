import type { Proof } from "../../define/auth.ts";
import { proofOf } from "../../senders/tokens.ts";
import type { Client } from "../client/client.ts";
import { findSource } from "../client/sources.ts";
import { CommandError } from "../exit.ts";
import type { SourceFormat } from "../files/item-file.ts";

/** The source that a file is sent to, and how to call it. */
export interface Endpoint {
  source: string;
  format: SourceFormat;
  /** The headers that it is known to keep. Another value of one makes another send. */
  keptHeaders: readonly string[];
  /** Its token, in the place where it looks for one. Empty if it needs none. */
  proof: Proof;
}

/** `headers` are the user's own, which may hold the token. */
export async function findEndpoint(
  client: Client,
  name: string | undefined,
  headers: Record<string, string>,
): Promise<Endpoint> {
  const givenToken = process.env.SLUICE_SOURCE_TOKEN?.trim();
  // A sender has its own token, and no way to ask about the source.
  if (!client.adminToken && (givenToken || Object.keys(headers).length > 0)) {
    if (!name) throw new CommandError("Name the source with --source.");
    const proof = givenToken ? proofOf(undefined, givenToken) : { headers };
    return { source: name, format: {}, keptHeaders: [], proof };
  }
  const format = await findSource(client, name);
  const { name: source, auth, secrets, tokenPlace } = format;
  if (auth === "replies") {
    throw new CommandError(
      `${source} takes only a destination's replies, and has no URL. To try a file, use \`sluice preview\`.`,
    );
  }
  if (auth === "signature") {
    throw new CommandError(
      `${source} takes only requests that its provider has signed. Have the provider deliver ` +
        "them again, or run stored ones again with `sluice replay`. To load an export, add a " +
        "source with bearer() and the same handler. To try a file, use `sluice preview`.",
    );
  }
  const found = { source, format, keptHeaders: format.headers.filter((it) => it in headers) };
  // That source's secret signs the keys, and is no token.
  if (format.tenants === "keys" && !givenToken && !headers.authorization) {
    throw new CommandError(
      `${source} takes a tenant's API key. Set SLUICE_SOURCE_TOKEN to one from \`sluice issue-key\`.`,
    );
  }
  const secret = format.tenants === "keys" ? "" : (secrets[0]?.name ?? "");
  const token = givenToken || client.secrets[secret];
  if (token && auth !== "open") return { ...found, proof: proofOf(tokenPlace ?? undefined, token) };
  if (auth === "open" || Object.keys(headers).length > 0) return { ...found, proof: {} };
  throw new CommandError(
    `No token for ${source}. Set SLUICE_SOURCE_TOKEN, or pass --env-file with a file that has ${secret}.`,
  );
}
