import { SECOND_MS } from "../base/time.ts";
import type { Context } from "../engine/context.ts";
import { pointerTo } from "../formats/pointer.ts";
import type { Budget } from "../platform/budget.ts";
import { dispatch } from "../platform/dispatch.ts";
import { type Backlog, nextCall, readBacklog } from "./backlog.ts";
import type { Endpoint } from "./call.ts";
import { type Call, recordable } from "./record-calls.ts";
import { takeStep } from "./step.ts";
import { CallWindow, isPendingAfter } from "./window.ts";

/** How often a consumer that waits for a slow answer looks for other work. */
export const LOOK_AGAIN_MS = SECOND_MS;

interface TurnOptions {
  endpoint: Endpoint;
  backlog: Backlog;
  budget: Budget;
  /** How many connections it may use now. Its calls to D1 go through one that is free. */
  connections(): number;
}

/** One consumer's spell of calls to one destination. Each answer makes room for the next call. */
export class DeliveryTurn {
  readonly #context: Context;
  readonly #options: TurnOptions;
  readonly #window: CallWindow;
  #backlog: Backlog;
  /** Answers that D1 failed to take. They go again with the next, or else their lease ends. */
  #unrecorded: Call[] = [];
  /** After D1 has failed it, a turn starts no more calls. */
  #failure: { error: unknown } | null = null;
  readonly #helpAsked = new Set<"full" | "ending">();

  constructor(context: Context, options: TurnOptions) {
    this.#context = context;
    this.#options = options;
    this.#window = new CallWindow(context, options.endpoint);
    this.#backlog = options.backlog;
  }

  /** Calls until nothing is due or the budget is spent, then sends the message for the next turn. */
  async run(): Promise<void> {
    const window = this.#window;
    for (;;) {
      const isDue = this.#nextCall()?.waitMs === 0;
      const hasStep = window.hasAnswers || (isDue && this.#room() > 0);
      if (!hasStep && window.size === 0) break;
      try {
        await (hasStep ? this.#step() : this.#wait());
      } catch (error) {
        this.#failure = { error };
      }
    }
    if (this.#failure) throw this.#failure.error;
    const next = this.#nextCall();
    if (next) await dispatch(this.#context, [next.pointer], next.waitMs);
  }

  #nextCall(): ReturnType<typeof nextCall> {
    return nextCall(this.#backlog, this.#options.endpoint.destination, this.#context.now());
  }

  #room(): number {
    const { budget, connections } = this.#options;
    return this.#failure || budget.isSpent() ? 0 : Math.max(connections() - this.#window.size, 0);
  }

  async #step(): Promise<void> {
    this.#unrecorded = recordable([...this.#window.takeAnswers(), ...this.#unrecorded]);
    const { claimed, backlog } = await takeStep(this.#context, {
      endpoint: this.#options.endpoint,
      backlog: this.#backlog,
      calls: this.#unrecorded,
      isLast: this.#window.size === 0,
      count: this.#room(),
    });
    const replies = this.#unrecorded.flatMap(({ replyRequest }) => replyRequest ?? []);
    this.#unrecorded = [];
    this.#backlog = backlog;
    this.#options.budget.spend(claimed.length);
    // Before the calls start, while a connection is still free for the queue.
    await dispatch(
      this.#context,
      replies.map(({ id }) => pointerTo("request", { id, generation: 0 })),
    );
    if (claimed.length > 0 && claimed.length >= this.#room()) await this.#askForHelp("full");
    this.#window.start(claimed, backlog);
  }

  /** Sends for another consumer if the destination has room for calls that this turn cannot make. */
  async #askForHelp(because: "full" | "ending"): Promise<void> {
    const next = this.#nextCall();
    if (next?.waitMs !== 0 || this.#helpAsked.has(because)) return;
    this.#helpAsked.add(because);
    await dispatch(this.#context, [next.pointer]);
  }

  /** Until an answer comes, or a second passes: a call that hangs must not hold up other work. */
  async #wait(): Promise<void> {
    const { budget, endpoint } = this.#options;
    if (!(await isPendingAfter(this.#context, this.#window.nextAnswer(), LOOK_AGAIN_MS))) return;
    if (this.#room() > 0) this.#backlog = await readBacklog(this.#context.db, endpoint.name);
    else if (budget.isSpent()) await this.#askForHelp("ending");
  }
}
