import type { FC, PropsWithChildren } from "hono/jsx";
import { useRequestContext } from "hono/jsx-renderer";
import { z } from "zod";
import { distinctTargets, type TypedRowName, targetsOf } from "../../admin/rows/name-row.ts";
import { resetStamp } from "../../admin/rows/reset-stamp.ts";
import type { RowKey } from "../../admin/rows/show-rows.ts";
import { type RowTrace, traceRow } from "../../admin/rows/trace-row.ts";
import { ok, type Result, refuse } from "../../base/errors.ts";
import type { TargetTable } from "../../define/target-table.ts";
import type { Context } from "../../engine/context.ts";
import type { ConsoleEnv, Pages } from "../context.ts";
import { counted } from "../format.ts";
import { KEY_FIELD_PREFIX, link, type RowAddress, rowLink, searchLink } from "../links.ts";
import { Button, Card, Empty, Facts } from "../parts/blocks.tsx";
import { Field, Hidden, OtherFaults } from "../parts/field.tsx";
import { Choice } from "../parts/filters.tsx";
import { Page } from "../parts/page.tsx";
import { noteRefusal, RefusalNotice, showRefusal } from "../parts/refusal.tsx";
import { addChange } from "../parts/routes.tsx";
import { RowCells, RowName, Writer } from "../parts/rows.tsx";
import { type Column, Table } from "../parts/table.tsx";

const TARGET_COLUMNS: Column<TargetTable>[] = [
  { head: "Table", cell: (table) => <a href={rowLink(blankKeyOf(table))}>{table.name}</a> },
  { head: "Key", kind: "prose", cell: (table) => <code>{keyColumnsOf(table).join(", ")}</code> },
];

/** An address has `table`, and a field for each column of the key. */
const addressSchema = z
  .object({ table: z.string("Choose a table.") })
  .catchall(z.string())
  .transform(
    ({ table, ...fields }): RowAddress => ({
      table,
      key: keyIn(fields),
      database: fields.database || undefined,
    }),
  );

export function addRows(pages: Pages): void {
  pages.get("/rows", async (c) => {
    const { context } = c.env;
    // Blank fields count here: their names say which of a table's keys is meant.
    const address = addressSchema.safeParse(c.req.query()).data;
    if (!address) return c.render(<Targets all={distinctTargets(context)} />);
    const targets = targetsOf(context, address.table);
    if (!targets.ok) return showRefusal(c, targets);
    const hasKey = (table: TargetTable): boolean =>
      keyColumnsOf(table).every((column) => column in address.key);
    const table = targets.value.reduce((first, next) => (hasKey(first) ? first : next));
    if (Object.values(address.key).every((value) => value === "")) {
      return c.render(<Lookup table={table} />);
    }
    const found = await traceRow(context, typedName(address));
    if (found.ok) return c.render(<Lookup table={table} trace={found.value} />);
    const faults = Object.entries(found.faults ?? {}).map(([column, fault]) => [
      column in address.key ? KEY_FIELD_PREFIX + column : column,
      fault,
    ]);
    noteRefusal(c, { ...found, faults: Object.fromEntries(faults) });
    return c.render(
      <Lookup table={table}>
        <RefusalNotice refusal={found} />
      </Lookup>,
    );
  });

  addChange(pages, "/rows/reset-stamp", {
    section: "Rows",
    target: addressSchema,
    async ask(context, address) {
      const found = await traceRow(context, typedName(address));
      if (!found.ok) return found;
      const stamps = stampsOf(found.value);
      const question = { title: "Reset the stamp?", backTo: rowLink(address) };
      if (!stamps) {
        return ok({
          ...question,
          effect: "The row has no stamp, so the next write applies already.",
        });
      }
      return ok({
        ...question,
        effect:
          "This clears the row's stamp, its tombstone and the mark of its scope, which covers the " +
          "scope's other rows too. The next write applies even if it is an old one, so have the " +
          "right one sent at once.",
        subject: (
          <Facts of={{ Row: <RowName row={found.value} />, Stamp: <code>{stamps}</code> }} />
        ),
        shown: { stamps },
        verb: "Reset the stamp",
      });
    },
    async make(context, { reason, actor, ...address }, { stamps }) {
      const checked = await checkUnchanged(context, address, stamps);
      return checked.ok ? resetStamp(context, { reason, actor, ...typedName(address) }) : checked;
    },
    report: ({ cleared }) => ({
      tone: "good",
      text: `Cleared the stamps of ${counted(cleared.length, "column")}.`,
    }),
    next: (address) => rowLink(address),
  });
}

/** A write that came after the question may be the right one, and must keep its stamp. */
async function checkUnchanged(
  context: Context,
  row: RowAddress,
  shown?: string,
): Promise<Result<void>> {
  const found = await traceRow(context, typedName(row));
  if (!found.ok) return found;
  if (stampsOf(found.value) === shown) return ok(undefined);
  return refuse("conflict", "The stamp changed in the meantime, so nothing was done. Look again.");
}

function stampsOf({ writers }: RowTrace): string {
  return writers.flatMap(({ stamp }) => stamp ?? []).join(" ");
}

function keyIn(fields: Record<string, string>): RowKey["key"] {
  const parts = Object.entries(fields).filter(([name]) => name.startsWith(KEY_FIELD_PREFIX));
  return Object.fromEntries(
    parts.map(([name, text]) => [name.slice(KEY_FIELD_PREFIX.length), text]),
  );
}

function typedName({ key, ...row }: RowAddress): TypedRowName {
  return { ...row, key: Object.entries(key).map(([column, value]) => `${column}=${value}`) };
}

function keyColumnsOf({ keyOrder }: TargetTable): string[] {
  return keyOrder.map(({ name }) => name);
}

function blankKeyOf(table: TargetTable): RowKey {
  return {
    table: table.name,
    key: Object.fromEntries(keyColumnsOf(table).map((name) => [name, ""])),
  };
}

const Targets: FC<{ all: readonly TargetTable[] }> = ({ all }) => (
  <Page title="Rows" lead="Choose a table, and look a row up by its key.">
    <Card>
      <Table
        rows={[...new Map(all.map((table) => [table.rowIdPrefix, table])).values()]}
        columns={TARGET_COLUMNS}
        empty="No targets"
      />
    </Card>
  </Page>
);

const Lookup: FC<PropsWithChildren<{ table: TargetTable; trace?: RowTrace }>> = (lookup) => {
  const { table, trace } = lookup;
  const { bindings } = useRequestContext<ConsoleEnv>().env.context.config.databases;
  return (
    <Page
      title="Row of"
      code={table.name}
      section="Rows"
      actions={
        trace &&
        stampsOf(trace) && <Button href={rowLink(trace, "/reset-stamp")}>Reset the stamp</Button>
      }
    >
      <form class="filters" action={link("/rows")}>
        <Hidden fields={{ table: table.name }} />
        {keyColumnsOf(table).map((column) => (
          <Field name={KEY_FIELD_PREFIX + column} label={column} required />
        ))}
        {bindings.length > 1 && !table.tenant && <Choice name="database" of={bindings} />}
        <button type="submit">Look up</button>
      </form>
      <OtherFaults />
      {lookup.children}
      {trace && (
        <>
          <Card
            title="As it stands"
            aside={trace.database && <small>In {trace.database}</small>}
            padded
          >
            <RowCells trace={trace} />
          </Card>
          <Card title="Last written by" aside={<small>Times are UTC</small>}>
            <Writers trace={trace} />
          </Card>
        </>
      )}
    </Page>
  );
};

const Writers: FC<{ trace: RowTrace }> = ({ trace: { row, writers } }) =>
  writers.length === 0 ? (
    <Empty title="No write by Sluice is on record">
      {row && "Another program wrote the row, or its stamp was reset, or its target has no stamp."}
    </Empty>
  ) : (
    <ol class="entries">
      {writers.map((writer) => (
        <li class="stack tight">
          <p>
            <Writer writer={writer} />
          </p>
          {writer.stamp && (
            <small>
              Stamp <code>{writer.stamp}</code> in <code>{writer.stampColumn}</code>
            </small>
          )}
          {writer.entity !== null && (
            <p>
              <a href={searchLink(writer.entity)}>Timeline of {writer.entity}</a>
            </p>
          )}
        </li>
      ))}
    </ol>
  );
