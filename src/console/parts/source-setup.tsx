import type { FC } from "hono/jsx";
import type { SourceDescription } from "../../admin/sources/describe-sources.ts";
import type { Source } from "../../define/source.ts";
import { capitalised } from "../format.ts";
import { Card, Code, Copyable, Facts } from "./blocks.tsx";
import { HowToSend } from "./first-request.tsx";
import { Secrets } from "./subject.tsx";
import { SubjectLink } from "./values.tsx";

const AUTH = {
  bearer: "A bearer token",
  token: "A token",
  signature: "A signature",
  open: "None: it is open",
  replies: "None: it has no URL",
};

export const Setup: FC<{ description: SourceDescription; source: Source; baseUrl: string }> = (
  setup,
) => {
  const { name, path, auth, repliesOf, secrets, headers, items, events, itemSchema, requires } =
    setup.description;
  const required = [setup.source.auth.secrets[0], setup.source.auth.handshakeSecrets?.[0]];
  const inUse = secrets.filter(({ name, isSet }) => isSet || required.includes(name));
  const hasUrl = auth !== "replies";
  return (
    <div class="pair">
      <Card title={hasUrl ? "How to send" : "Replies"} padded>
        {hasUrl && <Copyable text={setup.source.publicUrl ?? setup.baseUrl + path} />}
        <Facts
          of={{
            Auth: setup.description.tenants === "keys" ? "An API key for each tenant" : AUTH[auth],
            "Replies of": repliesOf.length > 0 && (
              <span class="row">
                {repliesOf.map((one) => (
                  <SubjectLink kind="destination" name={one} />
                ))}
              </span>
            ),
            Secrets: inUse.length > 0 && <Secrets secrets={inUse} />,
            Items: events ? "Events: each id takes effect once" : "Records with no event id",
            Requires: requires.length > 0 && <Requirements of={requires} />,
            Subject: setup.description.subject && capitalised(setup.description.subject),
            "Path of the list": items && <code>{items}</code>,
            "Kept headers": headers.length > 0 && <code>{headers.join(", ")}</code>,
          }}
        />
        {hasUrl && <HowToSend name={name} source={setup.source} />}
      </Card>
      <Card title="Schema of an item" padded>
        <Code text={JSON.stringify(itemSchema, null, 2)} />
      </Card>
    </div>
  );
};

const Requirements: FC<{ of: SourceDescription["requires"] }> = ({ of }) => (
  <ul>
    {of.map(({ field, description }) => (
      <li>
        {capitalised(field ?? "what its code selects")}. <small>{description}</small>
      </li>
    ))}
  </ul>
);
