import { type Action, everyAction, isWrite } from "../../define/actions.ts";
import { forTenant } from "../../define/for-tenant.ts";
import { ItemError } from "../../formats/outcomes.ts";
import { cellOf, checkedReferences } from "./related-rows.ts";

/** The actions of a tenant's item. Rejects one that could refer to a row of another tenant. */
export function confineToTenant(given: readonly Action[], tenant: string): Action[] {
  const actions = forTenant(given, tenant);
  for (const write of everyAction(actions).filter(isWrite)) {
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
