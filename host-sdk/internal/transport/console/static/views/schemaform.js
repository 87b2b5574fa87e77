// Fields for the properties of a JSON Schema. What no plain field fits gets one for JSON. The host checks the value.
import { useMemo } from "preact/hooks";
import { parse } from "../api.js";
import { html, pretty } from "../parts.js";

/** @import {Schema} from "../types.js" */
/** @typedef {{schema: Schema, root: Schema, depth: number, value: any, change: (value: unknown) => void}} Part An undefined value is left out. */
/** @typedef {Part & {required: boolean}} Field */

const DEEPEST = 3;
const MOST_REFERENCES = 8;

/** @param {unknown} value A number that is kept as it was written is an object with no prototype. */
export const isObject = (value) => value !== null && value !== undefined && Object.getPrototypeOf(value) === Object.prototype;

/**
 * Follows references within the schema.
 * @param {Schema} schema
 * @param {Schema} root
 * @returns {Schema}
 */
export function resolved(schema, root) {
  for (let hops = 0; schema?.$ref?.startsWith("#") && hops < MOST_REFERENCES; hops++) {
    const { $ref, ...own } = schema;
    const keys = $ref.split("/").slice(1).map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
    schema = { ...keys.reduce((/** @type {any} */ within, key) => within?.[key], root), ...own };
  }
  return isObject(schema) ? schema : {};
}

/** @param {Schema} schema */
function typeOf({ type, properties }) {
  const types = [type ?? (properties && "object")].flat().filter((name) => name !== "null");
  return types.length === 1 ? types[0] : undefined;
}

/** @param {Schema} schema */
export const hasFields = (schema) => typeOf(schema) === "object" && Object.keys(schema.properties ?? {}).length > 0;

/** @param {Part} props */
export function Fields({ schema, root, depth, value, change }) {
  return Object.entries(schema.properties ?? {}).map(([name, property]) => {
    /** @param {unknown} next */
    const set = (next) => change(Object.fromEntries(Object.entries({ ...value, [name]: next }).filter(([, member]) => member !== undefined)));
    return html`<${Property} key=${name} name=${name} schema=${resolved(property, root)} root=${root} depth=${depth + 1}
      required=${schema.required?.includes(name) ?? false} value=${Object.hasOwn(value ?? {}, name) ? value[name] : undefined} change=${set} />`;
  });
}

/** @param {Field} field */
function controlFor({ schema, depth, value }) {
  const type = typeOf(schema);
  if (schema.enum || type === "boolean") return Select;
  if (type === "string" && typeof (value ?? "") === "string" && value !== null) return TextBox;
  return hasFields(schema) && depth < DEEPEST && (value === undefined || isObject(value)) ? Fields : JsonBox;
}

/** @param {Field & {name: string}} props */
function Property({ name, ...field }) {
  const { schema, required, change } = field;
  const Control = useMemo(() => controlFor(field), []); // It must not change while someone types.
  const kind = Control === JsonBox && !isNumeric(schema) ? "JSON" : schema.format;
  const title = html`<span>${schema.title ?? name} <small>${[kind, !required && "optional"].filter(Boolean).join(", ")}</small></span>`;
  const description = schema.description && html`<small>${schema.description}</small>`;
  if (Control !== Fields) return html`<label data-property=${name}>${title}<${Control} ...${field} />${description}</label>`;
  // An optional object whose fields have been emptied looks like one that is not set, so it is that.
  const set = (/** @type {object} */ object) => change(required || Object.values(object).some((member) => member !== "") ? object : undefined);
  return html`<fieldset data-property=${name}><legend>${title}</legend>${description}<${Fields} ...${field} change=${set} /></fieldset>`;
}

/** @param {Field} props */
function Select({ schema, required, value, change }) {
  const choices = schema.enum ?? [true, false];
  const chosen = choices.findIndex((choice) => JSON.stringify(choice) === JSON.stringify(value));
  return html`<select value=${String(chosen)} onChange=${(/** @type {any} */ event) => change(choices[event.target.value])}>
    ${(!required || chosen < 0) && html`<option key="none" value="-1">${value === undefined || chosen >= 0 ? "(not set)" : JSON.stringify(value)}</option>`}
    ${choices.map((choice, index) => html`<option key=${index} value=${index}>${typeof choice === "string" ? choice : JSON.stringify(choice)}</option>`)}
  </select>`;
}

/** @param {Field} props It is a text area, since an input would drop the line breaks of what is pasted. */
const TextBox = ({ required, value, change }) =>
  html`<textarea class="line" rows="1" defaultValue=${value ?? ""} onInput=${(/** @type {any} */ { target }) => change(target.value || (required ? "" : undefined))}></textarea>`;

/** @param {Schema} schema */
const isNumeric = (schema) => ["number", "integer"].includes(typeOf(schema) ?? "");

/** @param {Field} props */
function JsonBox({ schema, value, change }) {
  /** @param {{target: HTMLInputElement}} event */
  function read({ target }) {
    try {
      change(target.value.trim() ? parse(target.value.replace(/^(\s*-?)\./, "$10.")) : undefined);
      target.setCustomValidity("");
    } catch {
      target.setCustomValidity(isNumeric(schema) ? "Enter a number, such as 12 or 1.5." : 'Enter JSON, such as "text" in quotes or [1, 2].');
    }
  }
  const text = value === undefined ? "" : pretty(value);
  return isNumeric(schema)
    ? html`<input class="mono" defaultValue=${text} onInput=${read} />`
    : html`<textarea class="growing" rows="1" spellcheck=${false} defaultValue=${text} onInput=${read}></textarea>`;
}
