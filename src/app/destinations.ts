import { destination } from "../sluice.ts";

export const accounting = destination<{ purchaseId: string; amountMinor: number }>({
  url: "ACCOUNTING_URL",
  secret: "ACCOUNTING_SECRET",
});
