import type { FC } from "hono/jsx";
import { z } from "zod";
import { confirmationSchema } from "../../admin/replays/confirmation.ts";
import type { ReplayPreview } from "../../admin/replays/preview-replay.ts";
import { showScope } from "../../admin/replays/show-replays.ts";
import { startReplay, startReplaySchema } from "../../admin/replays/start-replay.ts";
import { requestIdSchema } from "../../admin/requests/read-payload.ts";
import { ok } from "../../base/errors.ts";
import type { Pages } from "../context.ts";
import { capitalised, counted } from "../format.ts";
import { link, replayLink } from "../links.ts";
import { Card } from "../parts/blocks.tsx";
import { Option, OtherFaults } from "../parts/field.tsx";
import { Period, SubjectChoice, TenantField } from "../parts/filters.tsx";
import { Page } from "../parts/page.tsx";
import { parse } from "../parts/refusal.tsx";
import { Pruned, ReplayErrors, ScopeFacts } from "../parts/replay.tsx";
import { addChange } from "../parts/routes.tsx";
import { Outcomes } from "../parts/values.tsx";

/** Enough to see what is still wrong, with the button still in view. */
const SHOWN_ERRORS = 3;

const EFFECTS = {
  retry:
    "Dead requests and rejected items run again through the code that is deployed now. " +
    "Each keeps its original place, so it cannot overwrite newer data.",
  rebuild:
    "Stored payloads run again through the code that is deployed now, to refill rows. " +
    "Nothing is inserted, added or sent, and no newer row is overwritten.",
};

const scopeSchema = startReplaySchema
  .pick({ mode: true, source: true, tenant: true, from: true, to: true, cause: true })
  .extend({ requestId: requestIdSchema.optional(), includeIgnored: z.stringbool().optional() })
  .transform(({ requestId, ...scope }) => ({
    ...scope,
    requestIds: requestId === undefined ? undefined : [requestId],
  }));

const shownSchema = z.object({ confirmation: confirmationSchema });

export function addNewReplay(pages: Pages): void {
  pages.get("/replays/new", (c) => c.render(<NewReplay />));

  addChange(pages, "/replays/preview", {
    section: "Replays",
    target: scopeSchema,
    Form: NewReplay,
    async ask(context, scope) {
      const tried = await startReplay(context, { ...scope, actor: "", dryRun: true });
      if (!tried.ok) return tried;
      const { preview, confirmation } = tried.value;
      const { mode } = scope;
      const extent = `${counted(preview.items, "item")} in ${counted(preview.requests, "request")}`;
      const isEmpty = preview.requests === 0 && !preview.isLowerBound;
      const verb = capitalised(mode);
      return ok({
        title: isEmpty
          ? `Nothing to ${mode}`
          : `${verb} ${preview.isLowerBound ? "at least " : ""}${extent}?`,
        effect: EFFECTS[mode],
        subject: (
          <>
            <ScopeFacts scope={showScope(scope)} />
            <Pruned count={preview.pruned} ids={preview.prunedRequestIds} />
            {!isEmpty && preview.sample && <DryRun sample={preview.sample} total={preview.items} />}
          </>
        ),
        shown: { confirmation },
        verb: isEmpty ? undefined : verb,
        backTo: link(mode === "retry" ? "/dead-letters" : "/replays"),
      });
    },
    async make(context, input, typed) {
      const shown = parse(shownSchema, typed);
      return shown.ok ? startReplay(context, { ...input, ...shown.value }) : shown;
    },
    report: ({ isRepeat }, { mode }) => ({
      tone: "good",
      text: isRepeat
        ? `This ${mode} had already been started. It runs only once.`
        : `The ${mode} was started.`,
    }),
    next: (_scope, { replay }) => (replay ? replayLink(replay.replayId) : link("/replays")),
  });
}

const NewReplay: FC = () => (
  <Page title="New replay" section="Replays">
    <form class="narrow" action={link("/replays/preview")}>
      <Card padded>
        {Object.entries(EFFECTS).map(([mode, effect]) => (
          <Option name="mode" value={mode} initial={mode === "retry"}>
            <strong>{capitalised(mode)}</strong>
            <span class="muted">{effect}</span>
          </Option>
        ))}
        <div class="filters">
          <SubjectChoice kind="source" />
          <TenantField />
          <Period />
        </div>
        <Option name="includeIgnored">In a retry, run ignored items again too</Option>
        <OtherFaults />
        <div>
          <button type="submit" class="primary">
            Preview
          </button>
        </div>
      </Card>
    </form>
  </Page>
);

const DryRun: FC<{ sample: NonNullable<ReplayPreview["sample"]>; total: number }> = ({
  sample,
  total,
}) => (
  <div class="card">
    <div class="heading">
      <h2>
        A dry run of {sample.items < total && "the oldest "}
        {counted(sample.items, "item")}
      </h2>
      <Outcomes counts={sample.outcomes} />
    </div>
    <p class="padded">
      It would write to {sample.tables.join(", ") || "no table"} and owe{" "}
      {counted(sample.calls, "delivery", "deliveries")}. A dry run cannot foresee a broken
      constraint.
    </p>
    <ReplayErrors errors={sample.errors.slice(0, SHOWN_ERRORS)} count={sample.outcomes.rejected} />
  </div>
);
