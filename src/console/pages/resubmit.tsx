import type { FC } from "hono/jsx";
import { checkEdit } from "../../admin/requests/edit.ts";
import { getItem, type Item } from "../../admin/requests/read-item.ts";
import { type ItemRef, itemRefSchema } from "../../admin/requests/read-payload.ts";
import {
  findResubmittable,
  type ResubmitPreview,
  resubmit,
  resubmitSchema,
} from "../../admin/requests/resubmit.ts";
import { ok, type Result, refuse } from "../../base/errors.ts";
import { indentJson } from "../../base/json.ts";
import type { Context } from "../../engine/context.ts";
import { fingerprint } from "../../formats/fingerprint.ts";
import type { Outcome } from "../../formats/outcomes.ts";
import { scanJson } from "../../payload/scan.ts";
import type { Fields, Pages } from "../context.ts";
import { itemLink, requestLink } from "../links.ts";
import { Code, Notice } from "../parts/blocks.tsx";
import { Field } from "../parts/field.tsx";
import { PreviewedItem } from "../parts/previewed-item.tsx";
import { parse } from "../parts/refusal.tsx";
import { addChange, type Question } from "../parts/routes.tsx";
import { Reason } from "../parts/timeline.tsx";
import { Moment, RequestLink } from "../parts/values.tsx";

/** Indenting can multiply a text's length, and the result must still fit a form. */
const MAX_INDENTED_CHARS = 30_000;

/** What to know before confirming, where the outcome is not the one that an operator hopes for. */
const WARNINGS: Partial<Record<Outcome, string>> = {
  rejected: "It would be rejected again, and stay a dead letter.",
  stale: "Its row has newer data, which stays. It would leave the dead letters for good.",
  duplicate: "This has already been acted on. It would leave the dead letters for good.",
  ignored: "Nothing would be done, and it would leave the dead letters.",
};

const NOT_PREVIEWED = refuse(
  "conflict",
  "This text had not been previewed, so nothing was done. Check its preview, and confirm again.",
);

/** The form first offers only a preview. What it then confirms is that text, on the item as shown. */
export function addResubmit(pages: Pages): void {
  addChange(pages, "/requests/:requestId/items/:index/resubmit", {
    section: "Dead letters",
    target: itemRefSchema,
    ask,
    async make(context, input, { edit = "", revision = "", previewed }) {
      const checked = checkEdit(edit);
      if (!checked.ok) return checked;
      if (previewed !== fingerprint(edit)) return NOT_PREVIEWED;
      const edited = parse(resubmitSchema, { ...input, edit, ifRevision: revision });
      return edited.ok ? resubmit(context, edited.value) : edited;
    },
    report: () => ({ tone: "good", text: "The item was resubmitted." }),
    next: ({ requestId, index }) => itemLink(requestId, index),
  });
}

async function ask(context: Context, target: ItemRef, typed: Fields): Promise<Result<Question>> {
  const { requestId, index } = target;
  const possible = await findResubmittable(context, target);
  if (!possible.ok && possible.code === "not_found") return possible;
  if (!possible.ok) {
    return ok({
      title: `Item ${index} cannot be resubmitted`,
      effect: possible.detail,
      subject: typed.edit && <Labelled label="What you typed" text={typed.edit} />,
      backTo: requestLink(requestId),
    });
  }
  const found = await getItem(context, target);
  if (!found.ok) return found;
  const item = found.value;
  const isSent = typed.revision !== undefined;
  const tried = isSent ? await tryEdit(context, target, typed.edit ?? "") : ok(undefined);
  const preview = tried.ok ? tried.value : undefined;
  return ok({
    title: `Edit and resubmit item ${index}`,
    effect: (
      <>
        It runs again in its original place in request <RequestLink id={requestId} />, so it cannot
        overwrite newer data. The payload stays as it was received.
      </>
    ),
    subject: (
      <>
        <Standing item={item} hasChanged={isSent && typed.revision !== item.revision} />
        {item.error && (
          <div class="field">
            <span>Why it was rejected</span>
            <Reason error={item.error} isPast={isSent} />
          </div>
        )}
        <Field
          name="edit"
          label="Item, as JSON"
          rows={12}
          initial={item.edit ?? (item.isTruncated ? "" : indented(item.text))}
          hint={item.isTruncated && "It is too long to show. Paste what should replace it."}
          required
        />
        {preview && <Preview preview={preview} />}
      </>
    ),
    // Until there is a field for it again, a reason that was typed travels unseen.
    shown: preview
      ? { revision: item.revision, previewed: fingerprint(typed.edit) }
      : { revision: item.revision, reason: typed.reason },
    verb: preview && (preview.outcome === "rejected" ? "Resubmit anyway" : "Resubmit"),
    review: preview ? "Preview again" : "Preview",
    refusal: tried.ok ? undefined : tried,
    backTo: itemLink(requestId, index),
  });
}

async function tryEdit(
  context: Context,
  target: ItemRef,
  edit: string,
): Promise<Result<ResubmitPreview | undefined>> {
  const input = parse(resubmitSchema, { ...target, edit, dryRun: true });
  const tried = input.ok ? await resubmit(context, input.value) : input;
  return tried.ok ? ok(tried.value.preview) : tried;
}

/** Senders put an item on one line, which is hard to edit. */
function indented(text: string): string {
  return text.length > MAX_INDENTED_CHARS || !scanJson(text).ok ? text : indentJson(text);
}

/** The item as it is now, which is what the form's `revision` stands for. */
const Standing: FC<{ item: Item; hasChanged: boolean }> = ({ item, hasChanged }) => (
  <>
    {hasChanged && (
      <Notice tone="warn">
        The item has changed since you opened this form. Your text is kept below.
      </Notice>
    )}
    {item.discardedAt && (
      <Notice tone="warn">
        It was discarded at <Moment at={item.discardedAt} /> UTC. A resubmit takes that back.
      </Notice>
    )}
    {item.isDue && <Notice tone="busy">It is already queued to run again.</Notice>}
    {hasChanged && item.edit !== null && (
      <Labelled label="The edit that it has now, which yours would replace" text={item.edit} />
    )}
  </>
);

const Labelled: FC<{ label: string; text: string }> = ({ label, text }) => (
  <div class="field">
    <span>{label}</span>
    <Code text={text} />
  </div>
);

const Preview: FC<{ preview: ResubmitPreview }> = ({ preview }) => (
  <>
    <div class="card">
      <div class="heading">
        <h2>What would happen</h2>
        <small>{preview.isEdited ? "With your edit" : "The text is unchanged"}</small>
      </div>
      <ol class="entries">
        <PreviewedItem item={preview} />
      </ol>
    </div>
    {WARNINGS[preview.outcome] && <Notice tone="warn">{WARNINGS[preview.outcome]}</Notice>}
  </>
);
