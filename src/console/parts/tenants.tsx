import type { FC } from "hono/jsx";
import type { SourceStatus } from "../../monitor/status-schema.ts";
import { link, subjectLink } from "../links.ts";
import { Button, Card } from "./blocks.tsx";
import { type Column, Table } from "./table.tsx";
import { TenantLink } from "./values.tsx";

/** On a source's page: the tenants that are paused, and the way to pause one. */
export const Tenants: FC<{ source: SourceStatus; hasKeys: boolean }> = ({ source, hasKeys }) => {
  const { name, pausedTenants = [] } = source;
  const own = `/sources/${encodeURIComponent(name)}`;
  const columns: Column<string>[] = [
    { head: "Paused tenant", kind: "prose", cell: (tenant) => <TenantLink tenant={tenant} /> },
    {
      head: "Actions",
      kind: "actions",
      cell: (tenant) => <Button href={link(`${own}/resume`, { tenant })}>Resume</Button>,
    },
  ];
  return (
    <Card title="Tenants" aside={hasKeys && <a href={link("/keys", { source: name })}>API keys</a>}>
      <Table rows={pausedTenants} columns={columns} />
      <form class="filters padded" action={`${subjectLink("source", name)}/pause`}>
        <label class="field">
          <span>Tenant to pause</span>
          <input name="tenant" required />
        </label>
        <button type="submit">Pause this tenant</button>
      </form>
    </Card>
  );
};
