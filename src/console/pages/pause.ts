import { pause, pauseStateSchema, resume } from "../../admin/sources/pause.ts";
import { ok, refuse } from "../../base/errors.ts";
import { status } from "../../monitor/status.ts";
import { selectPaused } from "../../platform/pauses.ts";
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
        target: pauseStateSchema.pick({ name: true }),
        async ask(context, { name }) {
          const subject = (await status(context))[`${kind}s`].find((one) => one.name === name);
          if (!subject) return refuse("not_found", `No ${kind} has this name.`);
          const paused = (await context.db.all(selectPaused(kind))).some(
            (one) => one.name === name,
          );
          const backTo = subjectLink(kind, name);
          if (paused === (make === pause)) {
            const title = `Nothing to ${verb.toLowerCase()}`;
            return ok({ title, effect: `The ${kind} ${name} ${needless}.`, backTo });
          }
          const effect = `${effects[kind]} Its backlog is ${formatNumber(subject.backlog)}.`;
          return ok({ title: `${verb} ${name}?`, effect, verb, backTo });
        },
        make: (context, input) => make(context, { ...input, kind }),
        report: ({ name, changed }) =>
          changed
            ? { tone: "good", text: `${done} ${name}.` }
            : { tone: "warn", text: `Nothing was changed: the ${kind} ${name} ${needless}.` },
        next: ({ name }) => subjectLink(kind, name),
      });
    }
  }
}
