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
  /** Those with a second row, for another database. */
  readonly splits = new Map<string, Resident>();
  readonly #inUse = new Set<number>();
  readonly #lastSeqs = new Map<number, number>();
  readonly reads = DIRECTORY_DATABASES.map(() => new SharedRead());
  /** Whether either copy has answered yet. */
  wasRead = false;

  homeOf(resident: Resident): number | undefined {
    return this.#homes.get(keyOfResident(resident))?.database;
  }

  get placements(): Placement[] {
    return [...this.#homes.values()];
  }

  /** Whether a database has residents. The first also has the directory itself. */
  isInUse(database: number): boolean {
    return this.#inUse.has(database);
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
    const known = this.#homes.get(key);
    if (!known) this.#homes.set(key, placement);
    else if (known.database !== placement.database) this.splits.set(key, placement);
    this.#proposed.delete(key);
    this.#inUse.add(0).add(placement.database);
  }

  async readNewRows(db: Database): Promise<void> {
    for (const row of await readPlacements(db, this.#lastSeqs.get(db.number))) {
      this.learn(row);
      this.#lastSeqs.set(db.number, row.seq);
    }
    this.wasRead = true;
  }
}
