import { selectFate } from "../../store/request-repairs.ts";
import type { StoredRequest } from "../../store/requests.ts";
import type { Context } from "../context.ts";

/** Whether an operator has given up on it. Its status stays `dead`. */
export async function isDiscarded({ db }: Context, request: StoredRequest): Promise<boolean> {
  if (request.status !== "dead") return false;
  return Boolean((await db.first(selectFate(request.seq)))?.isDiscarded);
}
