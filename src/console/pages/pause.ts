import {
  databasesOfSubject,
  isPausedIn,
  pause,
  pauseSchema,
  resume,
} from "../../admin/sources/pause.ts";
import { ok, refuse } from "../../base/errors.ts";
import { status } from "../../monitor/status.ts";
import type { Pages } from "../context.ts";
import { formatNumber } from "../format.ts";
import { subjectLink } from "../links.ts";
import { addChange } from "../parts/routes.tsx";

const SWITCHES = [
  {
    verb: "Pause",
    make: pause,
    done: "Paused",
    needless: "is already paused",
    source: "Requests are still accepted and stored, but none is processed until you resume.",
    destination: "No call is made until you resume. Deliveries wait, and use up no retries.",
  },
  {
    verb: "Resume",
    make: resume,
    done: "Resumed",
    needless: "is not paused",
    source: "Processing starts again.",
    destination: "Calls start again.",
  },
];

export function addPause(pages: Pages): void {
  for (const kind of ["source", "destination"] as const) {
    for (const { verb, make, done, needless, ...effects } of SWITCHES) {
      addChange(pages, `/${kind}s/:name/${verb.toLowerCase()}`, {
        section: "Map",
        target: pauseSchema.pick({ name: true, tenant: true }),
        async ask(context, { name, tenant }) {
          const subject = (await status(context))[`${kind}s`].find((one) => one.name === name);
          if (!subject) return refuse("not_found", `No ${kind} has this name.`);
          const databases = await databasesOfSubject(context, { kind, name, tenant });
          if (!databases.ok) return databases;
          const paused = await isPausedIn(databases.value, { kind, name, tenant });
          const backTo = subjectLink(kind, name);
          const what = titleOf({ name, tenant });
          const isKnown = paused.length === databases.value.length;
          if (isKnown && paused.every((isPaused) => isPaused === (make === pause))) {
            const title = `Nothing to ${verb.toLowerCase()}`;
            return ok({ title, effect: `The ${kind} ${what} ${needless}.`, backTo });
          }
          const backlog = tenant ? "" : ` Its backlog is ${formatNumber(subject.backlog)}.`;
          return ok({ title: `${verb} ${what}?`, effect: effects[kind] + backlog, verb, backTo });
        },
        make: (context, input) => make(context, { ...input, kind }),
        report(state) {
          const what = titleOf(state);
          if (!state.changed) {
            return { tone: "warn", text: `Nothing was changed: the ${kind} ${what} ${needless}.` };
          }
          return make === resume && state.paused
            ? { tone: "warn", text: `${done} ${what}, but the whole source is still paused.` }
            : { tone: "good", text: `${done} ${what}.` };
        },
        next: ({ name }) => subjectLink(kind, name),
      });
    }
  }
}

function titleOf({ name, tenant }: { name: string; tenant?: string }): string {
  return tenant === undefined ? name : `${name} for ${tenant}`;
}
