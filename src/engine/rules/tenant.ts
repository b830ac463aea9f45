import { type Action, everyAction, isWrite, type WriteAction } from "../../define/actions.ts";
import { forTenant } from "../../define/for-tenant.ts";
import { ItemError } from "../../formats/outcomes.ts";
import { cellOf, checkedReferences } from "./related-rows.ts";

/** The actions of a tenant's item. Rejects one that could refer to a row of another tenant. */
export function confineToTenant(given: readonly Action[], tenant: string): Action[] {
  const actions = forTenant(given, tenant);
  for (const write of everyAction(actions).filter(isWrite)) {
    checkSetsNoSharedId(write);
    for (const { crossesTenants, columns, parent } of checkedReferences(write)) {
      const isSet =
        crossesTenants &&
        columns.find(
          (column) =>
            (cellOf(write, column.name) ?? null) !== null ||
            write.lookups?.some((lookup) => lookup.column === column),
        );
      if (!isSet) continue;
      const fault = `${isSet.label} could refer to another tenant's row of ${parent.name}.`;
      const remedy = "Add the tenant columns to its foreign key, or fill it with a lookup().";
      throw new ItemError("invalid_action", `${fault} ${remedy}`);
    }
  }
  return actions;
}

/** One tenant could take an id from the others, and learn from a rejection that they have it. */
function checkSetsNoSharedId(write: WriteAction): void {
  const { tenant, columns } = write.table;
  const id = tenant && columns.values().find(({ definition }) => definition.primary);
  if (!id || (cellOf(write, id.name) ?? null) === null) return;
  const fault = `${id.label} is a primary key that all tenants share.`;
  throw new ItemError("invalid_action", `${fault} Leave it out, or add the tenant column to it.`);
}
