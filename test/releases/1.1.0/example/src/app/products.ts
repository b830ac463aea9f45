import { z } from "zod";
import { bearer, id, source, target } from "sluice-d1";
import { products } from "./tables.ts";

const productRows = target(products, { key: ["id"], scope: [] });

/** Each request is the whole catalogue, so the products that it lacks are deleted. */
export const catalogue = source({
  auth: bearer("INGEST_TOKEN"),
  schema: z.object({ id: id(), sku: id(), name: z.string() }),
  snapshot: { of: productRows },
  targets: [productRows],
  handle: (product) => [productRows.upsert(product)],
});
