import { deliveryKeySchema, getDelivery } from "../../admin/deliveries/list-deliveries.ts";
import { repairDelivery } from "../../admin/deliveries/repair-delivery.ts";
import { ok } from "../../base/errors.ts";
import type { Pages } from "../context.ts";
import { deliveryLink } from "../links.ts";
import { REPAIRS } from "../parts/deliveries.tsx";
import { addChange } from "../parts/routes.tsx";
import { DeliveryFacts } from "./deliveries.tsx";

export function addDeliveryRepairs(pages: Pages): void {
  for (const { repair, path, verb, done, effect } of REPAIRS) {
    addChange(pages, `/deliveries/:key/${path}`, {
      section: "Deliveries",
      target: deliveryKeySchema,
      async ask(context, target) {
        const found = await getDelivery(context, target);
        if (!found.ok) return found;
        const subject = <DeliveryFacts delivery={found.value} />;
        return ok({ title: `${verb}?`, effect, subject, verb, backTo: deliveryLink(target.key) });
      },
      make: (context, input) => repairDelivery(context, { ...input, repair }),
      report: () => ({ tone: "good", text: done }),
      next: ({ key }) => deliveryLink(key),
    });
  }
}
