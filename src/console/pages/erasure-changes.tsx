import type { FC } from "hono/jsx";
import { z } from "zod";
import { liftErasure } from "../../admin/erasures/lift-erasure.ts";
import type { ErasurePreview } from "../../admin/erasures/preview-erasure.ts";
import { erasureRefSchema, getErasure } from "../../admin/erasures/show-erasures.ts";
import { checkErasable, startErasure } from "../../admin/erasures/start-erasure.ts";
import { type NamedSubjects, subjectFields } from "../../admin/erasures/subjects.ts";
import { ok, type Result, refuse, refuseField } from "../../base/errors.ts";
import { MAX_SUBJECTS } from "../../base/limits.ts";
import type { Context } from "../../engine/context.ts";
import { previewFacts, previewWarnings } from "../../formats/erasure-words.ts";
import { fingerprint } from "../../formats/fingerprint.ts";
import type { Fields, Pages } from "../context.ts";
import { counted, formatNumber } from "../format.ts";
import { erasureLink, link } from "../links.ts";
import { Card, Facts, Notice } from "../parts/blocks.tsx";
import { Field, Option } from "../parts/field.tsx";
import { TenantField } from "../parts/filters.tsx";
import { addChange, impossible, type Question } from "../parts/routes.tsx";

// Subjects travel only in the body of a POST, since addresses end up in logs and histories.

const NOT_PREVIEWED = refuse(
  "conflict",
  "These subjects had not been previewed, so nothing was done. Check the preview, and confirm again.",
);

const LIFT_EFFECT = "New items about them are stored in full again. What was erased stays erased.";

export function addErasureChanges(pages: Pages): void {
  addChange(pages, "/erasures/new", {
    section: "Erasures",
    target: z.object({}),
    ask: (context, _target, typed) => askToErase(context, typed),
    async make(context, change, typed) {
      const named = subjectsIn(typed);
      if (!named.ok) return named;
      if (typed.previewed !== fingerprint(named.value)) return NOT_PREVIEWED;
      return startErasure(context, { ...change, ...named.value });
    },
    report: () => ({ tone: "good", text: "The erasure was started." }),
    next: (_target, { erasure }) => (erasure ? erasureLink(erasure.erasureId) : link("/erasures")),
  });

  addChange(pages, "/erasures/lift", {
    section: "Erasures",
    target: erasureRefSchema.partial(),
    ask: (context, { erasureId }) => askToLift(context, erasureId),
    async make(context, { erasureId, ...change }, typed) {
      const named = erasureId ? await subjectsOf(context, erasureId) : subjectsIn(typed);
      if (!named.ok) return named;
      const made = await liftErasure(context, { ...change, ...named.value });
      const count = (named.value.subjects ?? named.value.hashes ?? []).length;
      return made.ok ? ok({ ...made.value, count }) : made;
    },
    report: ({ lifted, count }) => ({
      tone: lifted === count ? "good" : "warn",
      text:
        lifted > 0
          ? `The erasure was lifted for ${lifted} of ${counted(count, "subject")}.`
          : "None of those subjects was erased, so nothing was changed.",
    }),
    next: ({ erasureId }) => (erasureId ? erasureLink(erasureId) : link("/erasures")),
  });
}

/** The form first offers only a preview. What it then confirms is those subjects. */
async function askToErase(context: Context, typed: Fields): Promise<Result<Question>> {
  const backTo = link("/erasures");
  const possible = checkErasable(context);
  if (!possible.ok) return impossible("Nothing can be erased", possible, backTo);
  const tried = Object.keys(typed).length > 0 ? await tryErasure(context, typed) : undefined;
  const { preview, previewed } = tried?.ok ? tried.value : {};
  return ok({
    title: preview ? `Erase ${counted(preview.subjects, "subject")}?` : "New erasure",
    effect:
      "Their data leaves your tables as the targets declare, and the payloads, the trace and the " +
      "deliveries. Later items cannot bring it back. This cannot be undone or cancelled.",
    subject: (
      <>
        <SubjectFields />
        {preview && <Preview preview={preview} />}
      </>
    ),
    // Until there is a field for it again, a reason that was typed travels unseen.
    shown: preview ? { previewed } : { reason: typed.reason },
    verb: preview && "Erase",
    review: preview ? "Preview again" : "Preview",
    refusal: tried?.ok ? undefined : tried,
    backTo,
  });
}

async function tryErasure(
  context: Context,
  typed: Fields,
): Promise<Result<{ preview: ErasurePreview; previewed: string }>> {
  const named = subjectsIn(typed);
  if (!named.ok) return named;
  const tried = await startErasure(context, { ...named.value, actor: "", dryRun: true });
  if (!tried.ok) return tried;
  return ok({ preview: tried.value.preview, previewed: fingerprint(named.value) });
}

async function askToLift(context: Context, erasureId?: string): Promise<Result<Question>> {
  const lift = { effect: LIFT_EFFECT, verb: "Lift", backTo: link("/erasures") };
  if (!erasureId) return ok({ ...lift, title: "Lift an erasure", subject: <SubjectFields /> });
  const found = await getErasure(context, { erasureId });
  if (!found.ok) return found;
  const { status, hashes, lifted = 0 } = found.value;
  const backTo = erasureLink(erasureId);
  if (status === "running" || lifted === hashes.length) {
    const effect = lifted > 0 ? "It has been lifted." : "It is still running. Wait for its end.";
    return ok({ title: "This cannot be lifted", effect, backTo });
  }
  const title = `Lift the erasure of ${counted(hashes.length - lifted, "subject")}?`;
  return ok({ ...lift, title, backTo });
}

async function subjectsOf(context: Context, erasureId: string): Promise<Result<NamedSubjects>> {
  const found = await getErasure(context, { erasureId });
  return found.ok ? ok({ hashes: found.value.hashes }) : found;
}

function subjectsIn({ subjects = "", areHashes, tenant }: Fields): Result<NamedSubjects> {
  const lines = [...new Set(subjects.split("\n").map((line) => line.trim()))].filter(Boolean);
  if (lines.length === 0 || lines.length > MAX_SUBJECTS) {
    const fault = `Name from 1 to ${formatNumber(MAX_SUBJECTS)} subjects.`;
    return refuseField("invalid_request", "subjects", fault);
  }
  const named = { tenant, ...(areHashes ? { hashes: lines } : { subjects: lines }) };
  const { data, error } = z.object(subjectFields).safeParse(named);
  if (data) return ok(data);
  const { path = [], message = "" } = error.issues[0] ?? {};
  return refuseField("invalid_request", path[0] === "tenant" ? "tenant" : "subjects", message);
}

const SubjectFields: FC = () => (
  <>
    <Field
      name="subjects"
      label="Subjects"
      rows={4}
      hint="One on each line, exactly as your sources name them. Sluice keeps only their hashes."
      required
    />
    <TenantField hint="Whose subjects they are. Leave it empty for sources without tenants." />
    <Option name="areHashes">These are hashes, as an earlier erasure shows them</Option>
  </>
);

const Preview: FC<{ preview: ErasurePreview }> = ({ preview }) => (
  <>
    <Card title="What it would touch" padded>
      <Facts of={previewFacts(preview)} />
    </Card>
    {previewWarnings(preview).map((warning) => (
      <Notice tone="warn">{warning}</Notice>
    ))}
  </>
);
