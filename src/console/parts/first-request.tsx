import type { FC } from "hono/jsx";
import { useRequestContext } from "hono/jsx-renderer";
import { publicSources } from "../../define/config.ts";
import type { Source } from "../../define/source.ts";
import { baseUrlOf, type ConsoleEnv } from "../context.ts";
import { curlCommand, exampleOf } from "../example.ts";
import { link } from "../links.ts";
import { Card, Copyable } from "./blocks.tsx";
import { SubjectLink } from "./values.tsx";

export const FirstRequest: FC = () => {
  const sources = [...publicSources(useRequestContext<ConsoleEnv>().env.context.config)];
  const first = sources.find(([, { auth }]) => auth.scheme !== "signature") ?? sources[0];
  if (!first) return null;
  const [name, source] = first;
  return (
    <Card
      title="Send your first request"
      aside={<a href={link("/doctor")}>Check the setup</a>}
      padded
    >
      <p>
        No request has been accepted yet. Start with <SubjectLink kind="source" name={name} />, and
        this page will notice.
      </p>
      <HowToSend name={name} source={source} />
    </Card>
  );
};

export const HowToSend: FC<{ name: string; source: Source }> = ({ name, source }) => {
  const baseUrl = baseUrlOf(useRequestContext<ConsoleEnv>());
  const ingestUrl = source.publicUrl ?? `${baseUrl}/v1/ingest/${name}`;
  const [secret = null] = source.auth.secrets;
  if (source.auth.issuesKeys) {
    return (
      <>
        <Copyable text={curlCommand(ingestUrl, "API_KEY", exampleOf(source))} />
        <p class="muted">
          <a href={link("/keys/new", { source: name })}>Issue a key</a>, and set{" "}
          <code>API_KEY</code> to it in your shell first. No sender gets <code>{secret}</code>,
          which signs the keys.
        </p>
      </>
    );
  }
  if (source.auth.scheme === "signature") {
    const query = source.auth.tenantOf ? "?tenant=TENANT" : "";
    const previewUrl = `${baseUrl}/v1/admin/sources/${name}/preview${query}`;
    return (
      <>
        <p>
          This source takes signed requests. Give the sender <code>{ingestUrl}</code> and the value
          of <code>{secret}</code>. This command previews a body without a signature:
        </p>
        <Copyable text={curlCommand(previewUrl, "ADMIN_TOKEN", exampleOf(source))} />
      </>
    );
  }
  return (
    <>
      <Copyable text={curlCommand(ingestUrl, secret, exampleOf(source), source.auth.tokenPlace)} />
      <p class="muted">
        {secret && (
          <>
            Set <code>{secret}</code> in your shell first.{" "}
          </>
        )}
        The item is made up from the schema, and is stored like any other.
      </p>
    </>
  );
};
