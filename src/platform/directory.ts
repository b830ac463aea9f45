import type { Database } from "./database.ts";
import { keyOfResident, type Placement, type Resident, readPlacements } from "./placements.ts";
import { SharedRead } from "./shared-read.ts";

/** The directory is in the first database, and the second has a copy for when that is away. */
export const DIRECTORY_DATABASES = [0, 1] as const;

/** What an isolate has read of the directory. A placement never changes, so none of it goes stale. */
export class Directory {
  readonly #homes = new Map<string, Placement>();
  /** Placements that this isolate has asked for, and that may not be on record yet. */
  readonly #proposed = new Map<string, Placement>();
  readonly #lastSeqs = new Map<number, number>();
  readonly reads = DIRECTORY_DATABASES.map(() => new SharedRead());

  homeOf(resident: Resident): number | undefined {
    return this.#homes.get(keyOfResident(resident))?.database;
  }

  hasResidents(database: number): boolean {
    return this.#homes.values().some((home) => home.database === database);
  }

  /** It counts the proposed ones too, so that a burst of new tenants is spread. */
  countTenants(database: number): number {
    const all = [...this.#homes.values(), ...this.#proposed.values()];
    return all.filter((one) => one.kind === "tenant" && one.database === database).length;
  }

  propose(placement: Placement): void {
    this.#proposed.set(keyOfResident(placement), placement);
  }

  learn(placement: Placement): void {
    const key = keyOfResident(placement);
    if (!this.#homes.has(key)) this.#homes.set(key, placement);
    this.#proposed.delete(key);
  }

  async readNewRows(db: Database): Promise<void> {
    for (const row of await readPlacements(db, this.#lastSeqs.get(db.number))) {
      this.learn(row);
      this.#lastSeqs.set(db.number, row.seq);
    }
  }
}
