import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type { Plugin } from "esbuild";
import { bundleWith } from "../support/bundle.ts";

export const SIMULATION = "test/simulation/worker.ts";
const REPLACEMENTS = resolve("test/simulation/replacements.ts");

/**
 * Each mutant is Sluice without one safeguard: these exports, by module, give way to those of
 * replacements.ts with the same name, or with the name after "by". A simulation that still passes
 * proves nothing about that safeguard.
 */
export const MUTANTS: Record<string, Record<string, string>> = {
  "stamp-guard": {
    "src/engine/rules/row-change.ts": "changeRow",
    "src/engine/sql/read-rows.ts": "isNotNewer",
  },
  "ledger-guard": { "src/engine/sql/ledger.ts": "insertLedgerEntries" },
  "progress-guard": { "src/inbox/requests.ts": "guardRevisions" },
  "row-guard": { "src/engine/sql/read-rows.ts": "lookUpRows" },
  "insert-guard": { "src/engine/sql/write-rows.ts": "writeNewRows" },
  "foreign-key-order": { "src/engine/rules/runs.ts": "runsOf by ignoreForeignKeys" },
  "fold-check": { "src/engine/rules/runs.ts": "runsOf by forgetFoldedWrites" },
  "conflict-check": { "src/engine/rules/plan.ts": "plan" },
  "dead-letter-count": { "src/platform/dead-letter-counts.ts": "subtractDeadLetters" },
  "resubmit-edit": { "src/engine/items.ts": "evaluateItems" },
  "discard-filter": { "src/replay/scope.ts": "makeItemsDue" },
  sweep: { "src/inbox/sweep/sweep-requests.ts": "sweepRequests" },
  "leader-takeover": { "src/inbox/receive/group-commit.ts": "GroupCommit" },
  "mark-guard": { "src/engine/sql/scopes.ts": "readMarks by withoutGuard" },
  "scope-rows-guard": { "src/engine/sql/scopes.ts": "readScopeRows by withoutGuard" },
  "needed-rows-guard": { "src/engine/sql/needed-rows.ts": "readNeededRows by withoutGuard" },
  "snapshot-count-guard": { "src/inbox/snapshot/sql.ts": "deleteLacking" },
  "column-stamps": { "src/engine/rules/merge-columns.ts": "mergeColumns" },
  "call-order": { "src/engine/sql/owed-calls.ts": "insertDeliveries" },
  "reply-with-record": { "src/outbox/record-calls.ts": "recordOf" },
  "drain-order": { "src/payload/new-requests.ts": "insertNewRequests by drainToEnd" },
  "late-write-order": { "src/payload/new-requests.ts": "insertNewRequests by writeToEnd" },
  "delete-after-insert": { "src/inbox/spool/spool.ts": "readSpooled" },
  alias: { "src/inbox/spool/repeats.ts": "settleRepeats" },
  "spooled-objects": { "src/retention/orphans.ts": "pruneOrphans" },
  "erased-guard": { "src/engine/sql/erased.ts": "ErasedSubjects" },
  "erasure-cursor": { "src/erasure/search.ts": "searchPhase" },
  "later-items": { "src/inbox/to-blank.ts": "markToBlank" },
  "whole-calls": { "src/erasure/rules/blanking.ts": "decideBlanking" },
  "tenant-keys": { "src/formats/tenant.ts": "withTenant by withoutTheTenant" },
  "tenant-ledger": { "src/formats/tenant.ts": "listWithTenant by withoutTheTenant" },
  revocations: { "src/tenants/keys.ts": "checkNotRevoked" },
  "placement-claim": { "src/platform/placements.ts": "claimPlacement" },
};

/** Few seeds catch these, so one that did is tried first. A change to the simulation can outdate it. */
export const LIKELY_SEEDS = {
  "discard-filter": 25,
  "leader-takeover": 27,
  "needed-rows-guard": 351,
  "snapshot-count-guard": 33,
  "erased-guard": 108,
  "erasure-cursor": 138,
};

/** The simulation's bundle with these exports replaced. It throws if one has moved or is renamed. */
export function bundleMutant(exportsByModule: Record<string, string>): Promise<string> {
  const plugins = Object.entries(exportsByModule).map(([file, name]) => replaceExport(file, name));
  return bundleWith(SIMULATION, plugins);
}

/** Other modules get the replacement. A use inside the module itself is not replaced. */
function replaceExport(file: string, names: string): Plugin {
  const [name, replacement = name] = names.split(" by ");
  if (!existsSync(file)) throw new Error(`There is no ${file}. Update test/simulation/mutants.ts.`);
  const path = resolve(file);
  const original = JSON.stringify(`${path}?original`);
  const contents = `
    import { ${name} as original } from ${original};
    import { ${replacement} as replace } from ${JSON.stringify(REPLACEMENTS)};
    export * from ${original};
    export const ${name} = replace(original);`;
  return {
    name: `replace ${name}`,
    setup(build) {
      build.onLoad({ filter: /\.ts$/ }, (module) =>
        module.path === path && !module.suffix ? { contents } : undefined,
      );
    },
  };
}
