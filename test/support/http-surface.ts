/** A line for each route, parameter and field of a Worker's /openapi.json. */
export function httpSurface({ paths, components }): string[] {
  const operations = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => [`${method} ${path}`, operation]),
  );
  const bodiesOf = (message) => Object.values(message?.content ?? {}).map(({ schema }) => schema);
  const names = operations.flatMap(([route, { parameters = [], requestBody, responses }]) => {
    const answers = Object.entries(responses).filter(([status]) => status.startsWith("2"));
    // The body of these is the source's own.
    const takesItems = /\/(ingest\/.*|preview|reconcile)$/.test(route);
    return [
      route,
      ...parameters.map(({ name, in: place }) => `${route} ${place} ${name}`),
      ...bodiesOf(takesItems ? null : requestBody).flatMap((it) => fieldsOf(it, `${route} body`)),
      ...answers
        .flatMap(([, answer]) => bodiesOf(answer))
        .flatMap((schema) => fieldsOf(schema, `${route} answer`)),
    ];
  });
  const shared = Object.entries(components.schemas).flatMap(([name, it]) => fieldsOf(it, name));
  return [...names, ...shared];
}

/** A line for each leaf of a JSON schema, and for each value that it lists. */
function fieldsOf(schema, path: string): string[] {
  if (schema.$ref) return [`${path}: ${schema.$ref.split("/").at(-1)}`];
  if (schema.enum) return schema.enum.map((value) => `${path} = ${value}`);
  const alike = [schema.items ?? [], schema.allOf ?? [], schema.anyOf ?? [], schema.oneOf ?? []];
  const lines = [
    ...alike.flat().flatMap((part) => fieldsOf(part, path)),
    ...Object.entries(schema.properties ?? {}).flatMap(([name, member]) =>
      fieldsOf(member, `${path}.${name}`),
    ),
  ];
  return lines.length > 0 ? lines : [path];
}
