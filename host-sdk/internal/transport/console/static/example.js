// Makes a first input from an op's JSON Schema.

const MAX_DEPTH = 6;

/**
 * @param {any} schema
 * @param {any} root What $ref points into.
 * @returns {unknown}
 */
export function example(schema, root = schema, depth = 0) {
  if (!schema || typeof schema !== "object" || depth > MAX_DEPTH) return null;
  const of = (/** @type {unknown} */ inner) => example(inner, root, depth + 1);
  const given = [schema.const, schema.default, schema.examples?.[0], schema.enum?.[0]].find((value) => value !== undefined);
  if (given !== undefined) return given;
  if (schema.$ref) return of(schema.$ref.split("/").slice(1).reduce((/** @type {any} */ node, /** @type {string} */ key) => node?.[key], root));
  switch ([schema.type].flat().find((type) => type !== "null") ?? (schema.properties || schema.required ? "object" : "")) {
    case "object": {
      // An optional member that is merely blank would often mean something.
      const suggested = Object.keys(schema.properties ?? {}).filter((name) => !schema.required || schema.properties[name].examples || "default" in Object(schema.properties[name]));
      return Object.fromEntries([...(schema.required ?? []), ...suggested].map((name) => [name, of(schema.properties?.[name])]));
    }
    case "array":
      return schema.items ? [of(schema.items)] : [];
    case "string":
      return schema.minLength ? "text".padEnd(Math.min(schema.minLength, 100), "x").slice(0, schema.maxLength) : "";
    case "integer":
    case "number":
      return schema.minimum ?? (schema.exclusiveMinimum === undefined ? 0 : schema.exclusiveMinimum + 1);
    case "boolean":
      return false;
    default:
      return of((schema.oneOf ?? schema.anyOf ?? schema.allOf)?.[0]);
  }
}
