import type { FC } from "hono/jsx";
import { useRequestContext } from "hono/jsx-renderer";
import {
  type ApiKey,
  getKey,
  issueKey,
  issueKeySchema,
  keyedSources,
  keyRefSchema,
} from "../../admin/keys/keys.ts";
import { keyQuerySchema, listKeys } from "../../admin/keys/list-keys.ts";
import { revokeKey } from "../../admin/keys/revoke-key.ts";
import { ok } from "../../base/errors.ts";
import { hasSeveralDatabases } from "../../define/config.ts";
import type { ConsoleEnv, Pages } from "../context.ts";
import { link } from "../links.ts";
import { Button, Card, Copyable, Facts, Notice } from "../parts/blocks.tsx";
import { Field, OtherFaults } from "../parts/field.tsx";
import { Choice, isFiltered, TenantField } from "../parts/filters.tsx";
import { Page } from "../parts/page.tsx";
import { parse } from "../parts/refusal.tsx";
import { addChange, addView } from "../parts/routes.tsx";
import { type Column, PagedTable } from "../parts/table.tsx";
import { Badge, Moment, SubjectLink, TenantLink } from "../parts/values.tsx";

const COLUMNS: Column<ApiKey>[] = [
  { head: "Key id", cell: ({ keyId }) => <code title={keyId}>{keyId.slice(0, 8)}</code> },
  { head: "Tenant", kind: "prose", cell: ({ tenant }) => <TenantLink tenant={tenant} /> },
  { head: "Source", cell: ({ source }) => <SubjectLink kind="source" name={source} /> },
  { head: "Database", cell: ({ database }) => <code>{database}</code> },
  { head: "Status", cell: ({ status }) => <Badge state={status} /> },
  { head: "Issued (UTC)", kind: "moment", cell: ({ createdAt }) => <Moment at={createdAt} /> },
  {
    head: "Actions",
    kind: "actions",
    cell: ({ keyId, status }) =>
      status !== "revoked" && <Button href={link(`/keys/${keyId}/revoke`)}>Revoke</Button>,
  },
];

export function addKeys(pages: Pages): void {
  addView(pages, "/keys", [keyQuerySchema, listKeys], (page, { query }) => (
    <Page
      title="API keys"
      lead="Each lets one tenant send to one source. Sluice keeps no copy of a key."
      actions={
        <Button href={link("/keys/new", { source: query.source })} primary>
          Issue a key
        </Button>
      }
    >
      <KeyList {...page} isFiltered={isFiltered(query)} />
    </Page>
  ));

  addChange(pages, "/keys/new", {
    section: "API keys",
    target: issueKeySchema.pick({ source: true }).partial().strip(),
    async ask(context, { source }) {
      const sources = keyedSources(context);
      const backTo = link("/keys");
      if (sources.length === 0) {
        return ok({ title: "No source takes API keys", effect: "Give one apiKeys().", backTo });
      }
      return ok({
        title: "Issue a key",
        effect: "Whoever has the key can send as this tenant, and read its receipts.",
        subject: (
          <>
            <Field name="source" label="Source" options={sources} initial={source} required />
            <Field name="tenant" label="Tenant" hint="Letter case counts." required />
          </>
        ),
        verb: "Issue",
        backTo,
      });
    },
    async make(context, { reason, actor }, { source, tenant }) {
      const input = parse(issueKeySchema, { reason, actor, source, tenant });
      return input.ok ? issueKey(context, input.value) : input;
    },
    show: ({ key, ...issued }) => (
      <Page
        title="The new key"
        section="API keys"
        actions={<Button href={link("/keys")}>All keys</Button>}
      >
        <Notice tone="warn">Copy it now. It is not stored, and is never shown again.</Notice>
        <Card padded>
          <Copyable text={key} />
          <KeyFacts of={issued} />
        </Card>
      </Page>
    ),
  });

  addChange(pages, "/keys/:keyId/revoke", {
    section: "API keys",
    target: keyRefSchema,
    async ask(context, { keyId }) {
      const key = await getKey(context, { keyId });
      if (!key.ok) return key;
      const about = { subject: <KeyFacts of={key.value} />, backTo: link("/keys") };
      if (key.value.status === "revoked") {
        return ok({ ...about, title: "Nothing to revoke", effect: "This key is already revoked." });
      }
      return ok({
        ...about,
        title: "Revoke this key?",
        effect: "Within a minute it is refused everywhere. This cannot be undone.",
        verb: "Revoke",
      });
    },
    make: revokeKey,
    report: ({ changed, tenant }) =>
      changed
        ? { tone: "good", text: `Revoked a key of ${tenant}.` }
        : { tone: "warn", text: "Nothing was changed: the key was already revoked." },
    next: () => link("/keys"),
  });
}

const KeyList: FC<{ keys: ApiKey[]; nextCursor: string | null; isFiltered: boolean }> = (list) => {
  const { context } = useRequestContext<ConsoleEnv>().env;
  const columns = COLUMNS.filter(
    ({ head }) => head !== "Database" || hasSeveralDatabases(context.config),
  );
  return (
    <>
      <form class="filters">
        <Choice name="source" of={keyedSources(context)} />
        <TenantField />
        <button type="submit">Filter</button>
        {list.isFiltered && <Button href={link("/keys")}>Clear</Button>}
        <OtherFaults />
      </form>
      <PagedTable
        rows={list.keys}
        columns={columns}
        empty={list.isFiltered ? "No key matches" : "No key has been issued"}
        nextCursor={list.nextCursor}
      />
    </>
  );
};

const KeyFacts: FC<{ of: ApiKey }> = ({ of: { keyId, source, tenant, createdAt } }) => (
  <Facts
    of={{
      "Key id": <code>{keyId}</code>,
      Tenant: tenant,
      Source: source,
      "Issued (UTC)": <Moment at={createdAt} />,
    }}
  />
);
