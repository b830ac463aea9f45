import { sha256 } from "hono/utils/crypto";

export const SECRETS = {
  ACCOUNTING_URL: "https://accounting.test/entries",
  ACCOUNTING_SECRET: `whsec_${btoa("a secret for the dump")}`,
  CRM_URL: "https://crm.test/",
};

/** Of a migration, whichever line ends the checkout gave it. */
export const hashOf = (text: string) => sha256(text.replaceAll("\r\n", "\n"));
