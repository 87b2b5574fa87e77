// Edits one record. Nothing is overwritten unseen, and nothing typed is lost.
import { useContext, useEffect, useRef, useState } from "preact/hooks";
import { earlierPages, go, withQuery } from "../address.js";
import { api, at, keepsNumbers, parse, request, typed } from "../api.js";
import { confirmed } from "../confirm.js";
import { draftOf, keepDraft } from "../drafts.js";
import { Epoch, fieldsOf, useAction } from "../hooks.js";
import { Alert, Text, html, pretty, visible } from "../parts.js";

/** @import {Refusal} from "../api.js" */
/** @import {Place} from "../types.js" */
/** @typedef {{id: string, version: number, etag: string, text: string}} Base A record as it was read. */
/** @typedef {{base: Base, id: string, text: string}} Draft */
/** @typedef {{place: Place, id: string, say: (message: string) => void, changed: (message: string) => void}} Props An empty id is for a new record. */

export const DRAFT = "record ";
// A browser takes seconds to lay out a longer text in a field.
const EDITABLE_CHARS = 100_000;
const ABSENT = { version: 0, etag: "", text: "{}" };

/** @param {Place} place */
export const describePlace = ({ collection, member }) => (member ? `${collection} of the member "${member}"` : `the global ${collection}`);

/**
 * @param {Place} place
 * @param {string} id
 * @returns {Promise<Base>}
 */
async function read(place, id) {
  try {
    const { text, headers } = await request("GET", at("record", { ...place, id }));
    const { version, data } = parse(text);
    return { id, version, etag: headers.get("ETag") ?? "", text: pretty(data) };
  } catch (error) {
    if (/** @type {Refusal} */ (error).code !== "not_found") throw error;
    return { id, ...ABSENT };
  }
}

/** @param {Props} props */
export function Editor(props) {
  const { place, id, say } = props;
  const key = DRAFT + JSON.stringify([place.collection, place.member, id]);
  const [start, setStart] = useState(/** @type {Draft | null} */ (draftOf(key)));
  const [error, setError] = useState(/** @type {Error | null} */ (null));
  const [tries, setTries] = useState(0);
  useEffect(() => say(""), []);
  useEffect(() => {
    if (!start) (id ? read(place, id) : Promise.resolve({ id, ...ABSENT })).then((base) => setStart({ base, id, text: base.text }), setError);
  }, [useContext(Epoch), tries]);
  return start
    ? html`<${Form} ...${props} draftKey=${key} start=${start} />`
    : error && html`<${Alert} error=${error} /><p><button onClick=${() => setTries(tries + 1)}>Try again</button></p>`;
}

/** @param {Props & {draftKey: string, start: Draft}} props */
function Form({ place, id, changed, draftKey, start }) {
  const { base } = start;
  const [theirs, setTheirs] = useState(/** @type {Base | null} */ (null));
  const [draft, setDraft] = useState(/** @type {"none" | "kept" | "too large"} */ (draftOf(draftKey) ? "kept" : "none"));
  const { busy, error, does } = useAction();
  const form = useRef(/** @type {HTMLFormElement | null} */ (null));
  const editable = base.text.length <= EDITABLE_CHARS;
  useEffect(() => {
    const opener = /** @type {HTMLElement} */ (document.activeElement);
    /** @type {HTMLElement} */ (form.current?.querySelector(id ? "textarea, pre" : "input"))?.focus();
    return () => opener.focus({ preventScroll: true });
  }, []);
  // A draft goes with its tab, so the browser asks before that is closed.
  useEffect(() => {
    const ask = (/** @type {Event} */ event) => void (draft !== "none" && event.preventDefault());
    addEventListener("beforeunload", ask);
    return () => removeEventListener("beforeunload", ask);
  }, [draft]);

  function keep() {
    const fields = fieldsOf(form.current);
    const isChanged = Boolean(fields.id) || fields.data !== base.text;
    const fits = keepDraft(draftKey, isChanged ? { base, id: fields.id, text: fields.data } : null);
    setDraft(isChanged ? (fits ? "kept" : "too large") : "none");
  }
  function leave() {
    keepDraft(draftKey, null);
    if (form.current?.isConnected) go(withQuery({ edit: "", new: "" }), earlierPages());
  }
  /** @type {(method: string, target: string, body: object, past: string) => Promise<void>} */
  async function write(method, target, body, past) {
    const { version, etag } = theirs?.id === target ? theirs : base;
    try {
      await api(method, at("record", { ...place, id: target }), { ...body, version, if_match: etag });
    } catch (error) {
      if (/** @type {Refusal} */ (error).code !== "version_conflict") throw error;
      return setTheirs(await read(place, target));
    }
    leave();
    changed(`${visible(target)} was ${past}.`);
  }
  // The id of a stored record never passes through a field, which would drop its line breaks.
  const save = does((fields) => editable && write("PUT", id || fields.id, { data: typed("data", fields.data) }, "saved"));
  const remove = does(async () => (await confirmed(`Delete ${visible(id)} from ${describePlace(place)}?`, "Delete")) && write("DELETE", id, {}, "deleted"));
  const close = does(async () => (draft === "none" || (await confirmed("Your changes have not been saved.", "Discard"))) && leave());

  return html`<form id="editor" class="card" ref=${form} onSubmit=${save} onInput=${keep}>
    <h2>${id ? visible(id) : "A new record"} <small>in ${describePlace(place)}${id && !base.version ? ", which has no such record" : ""}</small></h2>
    ${!id && html`<label>Id<input name="id" required defaultValue=${start.id} /></label>`}
    ${editable
      ? html`<label>Data<textarea name="data" rows="8" spellcheck=${false} defaultValue=${start.text}></textarea></label>`
      : html`<${Text} text=${base.text} /><p class="hint">It is too large to edit here; use <code>tierhost records put</code>.</p>`}
    ${!keepsNumbers && html`<p class="alert">This browser rounds numbers of over 15 digits, and would save them rounded.</p>`}
    ${draft === "too large" && html`<p class="alert">The browser has no room to keep these changes, so save them before you leave.</p>`}
    <div class="row">
      <button class="primary" disabled=${!editable} aria-busy=${busy}>Save</button>
      <button type="button" onClick=${close}>Close</button>
      ${base.version > 0 && html`<button type="button" class="danger" onClick=${remove}>Delete</button>`}
      ${draft !== "none" && html`<span class="hint">Not saved yet</span>`}
    </div>
    <${Alert} error=${error} />
    ${theirs &&
    html`<div class="card notice" role="alert">
      <p><strong>Version conflict.</strong> Nothing was changed: the record ${theirs.version ? `is now as below, at version ${theirs.version}` : "has been deleted"}. Do it again to overwrite that.</p>
      ${theirs.version > 0 && html`<${Text} text=${theirs.text} />`}
    </div>`}
  </form>`;
}
