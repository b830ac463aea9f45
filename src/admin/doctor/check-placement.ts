import { hasSeveralDatabases } from "../../define/config.ts";
import type { Context } from "../../engine/context.ts";
import { keyOfResident } from "../../platform/placements.ts";
import { findPlacementFaults, selectPlacementFacts } from "../../tenants/placement-faults.ts";
import type { Finding } from "./doctor.ts";

const MAX_NAMED = 10;

/** Whether the sources and tenants are where the configuration says. A lone database says so only if not. */
export async function checkPlacement(context: Context): Promise<Finding[]> {
  const faults = await findPlacementFaults(context, await context.db.first(selectPlacementFacts()));
  const { bindings } = context.config.databases;
  const about = { check: "database", subject: "placement" } as const;
  if (faults.length === 0 && hasSeveralDatabases(context.config)) {
    return [{ ...about, status: "ok", detail: "It agrees with the configuration.", remedy: null }];
  }
  return faults.map(({ summary, residents }) => {
    const names = residents
      .slice(0, MAX_NAMED)
      .map(
        (one) => `${keyOfResident(one)} lives in ${bindings[context.directory.homeOf(one) ?? 0]}`,
      )
      .join(", ");
    const more = residents.length > MAX_NAMED ? ", and more" : "";
    return {
      ...about,
      status: "failed",
      detail: summary,
      remedy: names ? `By the directory, ${names}${more}.` : null,
    };
  });
}
