import type { Context } from "../engine/context.ts";
import type { ErasureProgress } from "../formats/erasure.ts";
import type { Budget } from "../platform/budget.ts";
import type { Statement } from "../platform/database.ts";
import type { StoredErasure } from "./erasures.ts";

/** One bounded piece of an erasure. Its statements commit with its progress, or not at all. */
export interface Step {
  statements?: Statement[];
  progress?: Partial<ErasureProgress>;
  /** Its phase has nothing more to do. */
  isLast?: boolean;
  /** What must happen before it can go on, for the operator. */
  waitsFor?: string;
  /** What to save in its place if a constraint refuses its statements. */
  ifRefused?(reason: string): Step;
}

/** Reads what a phase is to do next. */
export type Phase = (context: Context, erasure: StoredErasure, budget: Budget) => Promise<Step>;
