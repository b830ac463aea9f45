import Ajv from "ajv/dist/2020.js";
import addFormats from "ajv-formats";

/** The operations of an OpenAPI document, and a check of values against their schemas. */
export function readOpenApi(document) {
  const ajv = addFormats(new Ajv({ strict: false })).addSchema(document, "api");
  return {
    operations: Object.entries(document.paths).flatMap(([path, methods]) =>
      Object.keys(methods).map((method) => ({ path, method })),
    ),
    /** What is wrong with a value, by the schema at this place in an operation. */
    faultsOf(value, { path, method }, ...place) {
      const steps = ["paths", path, method, ...place, "schema"];
      const pointer = steps.map((step) => encodeURIComponent(String(step).replaceAll("/", "~1")));
      return ajv.validate(`api#/${pointer.join("/")}`, value) ? [] : ajv.errors;
    },
  };
}
