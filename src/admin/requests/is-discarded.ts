import type { Context } from "../../engine/context.ts";
import { selectAvailability } from "../../inbox/repairs.ts";
import type { StoredRequest } from "../../inbox/requests.ts";

/** Whether an operator has given up on it. Its status stays `dead`. */
export async function isDiscarded({ db }: Context, request: StoredRequest): Promise<boolean> {
  if (request.status !== "dead") return false;
  return Boolean((await db.first(selectAvailability(request.seq)))?.isDiscarded);
}
