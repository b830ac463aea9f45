import { deliveryKeySchema, getDelivery } from "../../admin/deliveries/list-deliveries.ts";
import { checkRepair, endingOf, repairDelivery } from "../../admin/deliveries/repair-delivery.ts";
import { ok } from "../../base/errors.ts";
import type { Pages } from "../context.ts";
import { deliveryLink } from "../links.ts";
import { REPAIRS } from "../parts/deliveries.tsx";
import { addChange, impossible } from "../parts/routes.tsx";
import { DeliveryFacts } from "./deliveries.tsx";

export function addDeliveryRepairs(pages: Pages): void {
  for (const { repair, path, verb, done, effect } of REPAIRS) {
    addChange(pages, `/deliveries/:key/${path}`, {
      section: "Deliveries",
      target: deliveryKeySchema,
      async ask(context, target) {
        const found = await getDelivery(context, target);
        if (!found.ok) return found;
        const backTo = deliveryLink(target.key);
        const checked = await checkRepair(context, { ...target, repair });
        if (!checked.ok) return impossible("This cannot be done", checked, backTo);
        const subject = <DeliveryFacts delivery={found.value} />;
        const shown = { seen: endingOf(found.value) };
        return ok({ title: `${verb}?`, effect, subject, shown, verb, backTo });
      },
      make: (context, input, { seen }) => repairDelivery(context, { ...input, repair, seen }),
      report: () => ({ tone: "good", text: done }),
      next: ({ key }) => deliveryLink(key),
    });
  }
}
