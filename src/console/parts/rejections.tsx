import type { FC } from "hono/jsx";
import type { Context } from "../../engine/context.ts";
import { withErasedNamed } from "../../formats/erasure-words.ts";
import type { Receipt } from "../../inbox/receipt.ts";
import { countRepairs, selectEditStarts } from "../../inbox/repairs.ts";
import { cut, formatNumber } from "../format.ts";
import { itemLink } from "../links.ts";
import { Card, Code } from "./blocks.tsx";
import { Pager } from "./table.tsx";
import { Reason } from "./timeline.tsx";
import { Badge } from "./values.tsx";

/** These two bound the list, whatever the size of the payload. */
export const REJECTIONS_PER_PAGE = 20;
const SHOWN_ITEM_CHARS = 1000;

/** What operators have done about a request's rejected items. */
export interface Repairs {
  discarded: number;
  due: number;
  /** The others, which wait for an operator. */
  open: number;
  /** By index, the start of each edit on this page. */
  edits: Map<number, string>;
}

export async function readRepairs(
  { db }: Context,
  requestSeq: number,
  { errors, counts }: Receipt,
): Promise<Repairs> {
  if (counts.rejected === 0) return { discarded: 0, due: 0, open: 0, edits: new Map() };
  const shown = errors.slice(0, REJECTIONS_PER_PAGE);
  const places = shown.map(({ index }) => ({ requestSeq, itemIndex: index }));
  const [[tally], edits] = await db.batch([
    countRepairs(requestSeq),
    selectEditStarts(places, SHOWN_ITEM_CHARS + 1),
  ]);
  const { discarded = 0, due = 0 } = tally ?? {};
  return {
    discarded,
    due,
    open: counts.rejected - discarded - due,
    edits: new Map(edits.map(({ index, text }) => [index, text])),
  };
}

export const Rejections: FC<{ receipt: Receipt; repairs: Repairs; texts?: string[] }> = (props) => {
  const { requestId, errors, counts } = props.receipt;
  const { discarded, due, edits } = props.repairs;
  if (errors.length === 0) return null;
  const shown = errors.slice(0, REJECTIONS_PER_PAGE);
  const nextCursor = errors.length > shown.length ? String(shown.at(-1)?.index) : null;
  const tally = Object.entries({ "in all": counts.rejected, discarded, "queued again": due })
    .filter(([, count]) => count > 0)
    .map(([state, count]) => `${formatNumber(count)} ${state}`);
  return (
    <>
      <Card title="Rejected items" aside={<small>{tally.join(", ")}</small>}>
        <ol class="entries">
          {shown.map(({ index, isEdited, isDue, isDiscarded, ...error }, position) => (
            <li class="pair">
              <div class="stack tight">
                <p class="row">
                  <a href={itemLink(requestId, index)}>Item {index}</a>
                  {isEdited && <Badge state="edited" />}
                  {isDue && <Badge state="queued" />}
                  {isDiscarded && <Badge state="discarded" />}
                </p>
                <Reason error={error} isPast={isDue || isDiscarded} />
              </div>
              <Texts received={props.texts?.[position]} edit={edits.get(index)} />
            </li>
          ))}
        </ol>
      </Card>
      <Pager nextCursor={nextCursor} next="More rejected items" />
    </>
  );
};

const Texts: FC<{ received?: string; edit?: string }> = ({ received, edit }) => (
  <div class="stack tight">
    {Object.entries({ "As edited": edit, "As received": received }).map(
      ([label, text]) =>
        text !== undefined && (
          <>
            {edit !== undefined && <small>{label}</small>}
            <Code text={cut(withErasedNamed(text), SHOWN_ITEM_CHARS)} />
          </>
        ),
    )}
  </div>
);
