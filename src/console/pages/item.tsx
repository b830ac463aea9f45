import type { FC } from "hono/jsx";
import { getItem, type Item } from "../../admin/requests/read-item.ts";
import { itemRefSchema } from "../../admin/requests/read-payload.ts";
import { resubmit, resubmitSchema } from "../../admin/requests/resubmit.ts";
import { ok } from "../../base/errors.ts";
import { exactly, parseJson } from "../../base/json.ts";
import { scanJson } from "../../payload/scan.ts";
import type { Pages } from "../context.ts";
import { itemLink, requestLink } from "../links.ts";
import { Button, Card, Code, Notice } from "../parts/blocks.tsx";
import { Field } from "../parts/field.tsx";
import { Page } from "../parts/page.tsx";
import { parse } from "../parts/refusal.tsx";
import { addChange, addView } from "../parts/routes.tsx";
import { Reason } from "../parts/timeline.tsx";
import { Badge, Moment, RequestLink, SubjectLink } from "../parts/values.tsx";

/** Indenting can multiply a text's length, and the result must still fit a form. */
const MAX_INDENTED_CHARS = 30_000;

export function addItem(pages: Pages): void {
  addView(pages, "/requests/:requestId/items/:index", [itemRefSchema, getItem], (item) => {
    const { requestId, index, source, outcome, error, discardedAt } = item;
    return (
      <Page
        title={`Item ${index}`}
        section="Requests"
        lead={
          <>
            {outcome && <Badge state={outcome} />} in request <RequestLink id={requestId} /> to{" "}
            <SubjectLink kind="source" name={source} />
          </>
        }
        actions={outcome === "rejected" && <Actions item={item} />}
      >
        {item.isDue && <Notice tone="busy">It is queued to run again.</Notice>}
        {discardedAt && (
          <Notice tone="quiet">
            It was discarded at <Moment at={discardedAt} /> UTC.
          </Notice>
        )}
        {error && (
          <Card title="Why it was rejected" padded>
            <Reason error={error} />
          </Card>
        )}
        {item.edit !== null && (
          <Card title="As edited" padded>
            <Code text={item.edit} />
          </Card>
        )}
        <Card title="As received" footer={item.isTruncated && "This is only its start."} padded>
          <Code text={item.text} />
        </Card>
      </Page>
    );
  });

  addChange(pages, "/requests/:requestId/items/:index/resubmit", {
    section: "Dead letters",
    target: itemRefSchema,
    async ask(context, target) {
      const found = await getItem(context, target);
      if (!found.ok) return found;
      const { requestId, index, error, edit, text, isTruncated } = found.value;
      return ok({
        title: `Edit and resubmit item ${index}`,
        effect: (
          <>
            It runs again in its original place in request <RequestLink id={requestId} />, so it
            cannot overwrite newer data. The payload stays as it was received.
          </>
        ),
        subject: (
          <>
            {error && <Reason error={error} />}
            <Field
              name="edit"
              label="Item, as JSON"
              rows={12}
              initial={edit ?? (isTruncated ? "" : indented(text))}
              hint={isTruncated && "It is too long to show. Paste what should replace it."}
              required
            />
          </>
        ),
        verb: "Resubmit",
        backTo: itemLink(requestId, index),
      });
    },
    async make(context, input, { edit = "" }) {
      const edited = parse(resubmitSchema, { ...input, edit });
      return edited.ok ? resubmit(context, edited.value) : edited;
    },
    report: () => ({ tone: "good", text: "The item was resubmitted." }),
    next: ({ requestId }) => requestLink(requestId),
  });
}

/** Senders put an item on one line, which is hard to edit. */
function indented(text: string): string {
  if (text.length > MAX_INDENTED_CHARS || !scanJson(text).ok) return text;
  return JSON.stringify(parseJson(text), (_key, member) => exactly(member), 2);
}

const Actions: FC<{ item: Item }> = ({ item: { requestId, index, discardedAt } }) => (
  <>
    {!discardedAt && <Button href={`${itemLink(requestId, index)}/discard`}>Discard</Button>}
    <Button href={`${itemLink(requestId, index)}/resubmit`} primary>
      Edit and resubmit
    </Button>
  </>
);
