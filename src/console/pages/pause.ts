import { pause, pauseStateSchema, resume } from "../../admin/sources/pause.ts";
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
    done: "paused",
    source: "Requests are still accepted and stored, but none is processed until you resume.",
    destination: "No call is made until you resume. Deliveries wait, and use up no retries.",
  },
  {
    verb: "Resume",
    make: resume,
    done: "resumed",
    source: "Processing starts again.",
    destination: "Calls start again.",
  },
];

export function addPause(pages: Pages): void {
  for (const kind of ["source", "destination"] as const) {
    for (const { verb, make, done, ...effects } of SWITCHES) {
      addChange(pages, `/${kind}s/:name/${verb.toLowerCase()}`, {
        section: "Map",
        target: pauseStateSchema.pick({ name: true }),
        async ask(context, { name }) {
          const subject = (await status(context))[`${kind}s`].find((one) => one.name === name);
          if (!subject) return refuse("not_found", `No ${kind} has this name.`);
          const effect = `${effects[kind]} Its backlog is ${formatNumber(subject.backlog)}.`;
          return ok({ title: `${verb} ${name}?`, effect, verb, backTo: subjectLink(kind, name) });
        },
        make: (context, input) => make(context, { ...input, kind }),
        report: ({ name }) => ({ tone: "good", text: `The ${kind} ${name} was ${done}.` }),
        next: ({ name }) => subjectLink(kind, name),
      });
    }
  }
}
