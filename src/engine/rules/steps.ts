import {
  isWrite,
  type ReplaceAction,
  type TableAction,
  type WriteAction,
} from "../../define/actions.ts";
import { idsOf, isTree } from "./related-rows.ts";

/** A `replace` is three things: it clears what it does not list, writes its rows, and sets its mark. */
export type Step =
  WriteAction | { kind: "clear"; of: ReplaceAction } | { kind: "mark"; of: ReplaceAction };

/**
 * The order in which an item's writes run. It is the handler's, except that a write which makes a
 * row is brought ahead of one that needs it.
 */
export class Steps {
  readonly #steps: readonly Step[];
  #position = 0;
  /** Made only for an item that misses a row. Most do not. */
  #detours?: Detours;

  constructor(actions: readonly TableAction[]) {
    this.#steps = actions.every(isWrite) ? actions : actions.flatMap(stepsOf);
  }

  current(): Step | undefined {
    return this.#steps[this.#detours?.unfinished.at(-1) ?? this.#position];
  }

  finish(): void {
    if (this.#detours?.unfinished.pop() !== undefined) return;
    do this.#position += 1;
    while (this.#detours?.taken.has(this.#position));
  }

  /** Makes the next write to this row the current step. False if there is none. */
  bringForward(rowId: string): boolean {
    const position = this.#nextWriteTo(rowId);
    if (position === undefined) return false;
    const { taken, unfinished } = this.#getDetours();
    taken.add(position);
    unfinished.push(position);
    return true;
  }

  /** Whether a write to this row has yet to start. */
  isPending(rowId: string): boolean {
    return this.#nextWriteTo(rowId) !== undefined;
  }

  /** Whether a write to this row has started, and is the current step or waits for it. */
  isUnderWay(rowId: string): boolean {
    const { positions, taken, unfinished } = this.#getDetours();
    const isUnfinished = (at: number): boolean => taken.has(at) && unfinished.includes(at);
    return positions.get(rowId)?.some((at) => at === this.#position || isUnfinished(at)) ?? false;
  }

  #nextWriteTo(rowId: string): number | undefined {
    const { positions, taken } = this.#getDetours();
    return positions.get(rowId)?.find((at) => at > this.#position && !taken.has(at));
  }

  #getDetours(): Detours {
    if (this.#detours) return this.#detours;
    const positions = new Map<string, number[]>();
    for (const [position, step] of this.#steps.entries()) {
      for (const id of "of" in step ? [] : idsOf(step)) {
        positions.set(id, [...(positions.get(id) ?? []), position]);
      }
    }
    this.#detours = { positions, taken: new Set(), unfinished: [] };
    return this.#detours;
  }
}

interface Detours {
  /** By the id of a row, under any of its keys, the positions of the writes to it. */
  positions: Map<string, number[]>;
  /** The positions of the steps that were brought forward. */
  taken: Set<number>;
  unfinished: number[];
}

function stepsOf(action: TableAction): Step | Step[] {
  if (action.kind !== "replace") return action;
  const [clear, mark] = [
    { kind: "clear", of: action },
    { kind: "mark", of: action },
  ] as const;
  // Clearing first frees unique values. But in a tree, listed rows must first move off those that go.
  return isTree(action.table) ? [...action.rows, clear, mark] : [clear, ...action.rows, mark];
}
