import { isRecord } from "../../base/json.ts";
import type { Field, ItemContext } from "../../define/selector.ts";
import { fingerprint } from "../../formats/fingerprint.ts";
import { without } from "./volatile.ts";

/**
 * The headers and envelope fields that a handler read for an event. Each key is a path as JSON,
 * such as `["envelope","shop"]`, and each value is the fingerprint of what was there. The ledger
 * stores this, so the recipe is fixed.
 */
export type ContextReads = Record<string, string>;

/** In place of a fingerprint, for an object of which the handler read only some members. */
const AN_OBJECT = "object";

/** About thirty paths. Past it, the ledger keeps fingerprints of all headers and the whole envelope. */
const MAX_READS_CHARS = 2000;

type Path = readonly string[];

/** The headers and envelope of one request, as far as they are part of its events. */
export class EventContext {
  readonly #context: ItemContext;
  readonly #volatile: readonly Path[];
  /** By path, since every item of a request reads much the same. */
  readonly #fingerprints = new Map<string, string>();

  constructor(context: ItemContext, volatile: readonly Field[] = []) {
    this.#context = context;
    this.#volatile = volatile.flatMap((field) => {
      if (typeof field === "string") return [];
      if ("header" in field) return [["headers", field.header.toLowerCase()]];
      return [["envelope", ...field.envelope.split(".")]];
    });
  }

  /** Runs a handler, and notes in `reads` what it reads. */
  watch<Value>(handle: (context: ItemContext) => Value, reads: ContextReads): Value {
    try {
      return handle(this.#watched(this.#context, [], reads));
    } catch (error) {
      // `structuredClone` refuses a proxy. Handlers are pure, so this one can run again without.
      if (!(error instanceof DOMException && error.name === "DataCloneError")) throw error;
      Object.assign(reads, this.#everything());
      return handle(this.#context);
    }
  }

  /** The form that the ledger stores. Null if nothing was read. */
  serialise(reads: ContextReads): string | null {
    if (Object.keys(reads).length === 0) return null;
    const text = JSON.stringify(reads);
    return text.length > MAX_READS_CHARS ? JSON.stringify(this.#everything()) : text;
  }

  /**
   * The path of a field that differs from what the first copy's handler read, if one does. It follows the
   * first copy's paths, so a deploy that reads further fields turns no repeat into a conflict.
   */
  difference(first: ContextReads, own: ContextReads): Path | undefined {
    const isVolatile = (path: Path): boolean =>
      this.#volatile.some((volatile) => startsWith(path, volatile));
    for (const [key, expected] of Object.entries(first)) {
      const path = JSON.parse(key) as Path;
      if (isVolatile(path)) continue;
      if (expected === AN_OBJECT && isRecord(this.#valueAt(path))) continue;
      if (expected === this.#fingerprintAt(path)) continue;
      if (expected !== NOTHING || path.length > 1) return path;
      // The first copy had no envelope, so its handler could not show which fields it wanted.
      const found = Object.keys(own)
        .filter((key) => key.startsWith(ENVELOPE) && own[key] !== NOTHING)
        .map((key) => JSON.parse(key) as Path)
        .find((read) => !isVolatile(read));
      if (found) return found;
    }
    return undefined;
  }

  #watched<Value extends object>(object: Value, path: Path, reads: ContextReads): Value {
    const noteWhole = (at: Path): void => {
      reads[JSON.stringify(at)] = this.#fingerprintAt(at);
    };
    const read = (name: string | symbol): unknown => {
      const member: unknown = Reflect.get(object, name);
      if (typeof name === "symbol" || typeof member === "function") return member;
      const at = [...path, name];
      if (!isRecord(member)) noteWhole(at);
      else if (path.length > 0) reads[JSON.stringify(at)] ??= AN_OBJECT;
      return isRecord(member) ? this.#watched(member, at, reads) : member;
    };
    return new Proxy(object, {
      get: (_, name) => read(name),
      has: (_, name) => read(name) !== undefined,
      getOwnPropertyDescriptor(_, name) {
        read(name);
        return Reflect.getOwnPropertyDescriptor(object, name);
      },
      ownKeys() {
        if (path.length > 0) noteWhole(path);
        return Reflect.ownKeys(object);
      },
    });
  }

  #everything(): ContextReads {
    const roots = [["headers"], ["envelope"]];
    return Object.fromEntries(roots.map((at) => [JSON.stringify(at), this.#fingerprintAt(at)]));
  }

  #valueAt(path: Path): unknown {
    return path.reduce<unknown>(
      (value, name) => (isRecord(value) ? value[name] : undefined),
      this.#context,
    );
  }

  #fingerprintAt(path: Path): string {
    const key = JSON.stringify(path);
    let found = this.#fingerprints.get(key);
    if (found === undefined) {
      const within = this.#volatile.filter((volatile) => startsWith(volatile, path));
      const value = within
        .map((volatile) => volatile.slice(path.length))
        .reduce(without, this.#valueAt(path));
      found = fingerprint({ value });
      this.#fingerprints.set(key, found);
    }
    return found;
  }
}

/** The fingerprint of a field that is not there. */
const NOTHING = fingerprint({});

const ENVELOPE = '["envelope"';

function startsWith(path: Path, start: Path): boolean {
  return start.every((name, position) => name === path[position]);
}
