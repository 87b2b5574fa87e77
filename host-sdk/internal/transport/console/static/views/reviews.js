// The writes that hold a run in review. Each has a form of its own, which names it to the host.
import { api, typed } from "../api.js";
import { useAction } from "../hooks.js";
import { Feedback, RequestText, html } from "../parts.js";

/** @import {Run, Write} from "../types.js" */

/** @param {{run: Run}} props */
export const Reviews = ({ run }) =>
  run.writes.map((write, position) => write.review && html`<${Review} key=${`${position} ${write.sends} ${write.review.kind}`} id=${run.id} write=${write} position=${position} />`);

/** @param {{id: string, write: Write, position: number}} props */
function Review({ id, write: { review, request }, position }) {
  const action = useAction();
  /** @param {string} outcome */
  const resolve = (outcome) =>
    action.does(async ({ response = "" }) => {
      await api("POST", `runs/${id}/resolve`, { write: position, outcome, response: outcome === "applied" ? typed("response", response) : null });
      document.querySelector("main")?.focus({ preventScroll: true }); // This form is about to go.
      return "Settled.";
    });
  return html`<form class="review card notice" onSubmit=${(/** @type {Event} */ event) => event.preventDefault()}>
    <p><strong>Write ${position} needs review.</strong> ${review?.remedy.replace("not_applied", "not applied")}</p>
    <${RequestText} request=${request} />
    ${review?.instead && html`<${RequestText} title="The new request" request=${review.instead} />`}
    <div class="row">
      ${review?.kind !== "no_undo" &&
      html`<label class="grow">Response, if it was applied (optional)<input name="response" class="mono" placeholder='{"status": 200, "body": "..."}' /></label>`}
      <button type="button" onClick=${resolve("applied")}>Applied</button>
      <button type="button" onClick=${resolve("not_applied")}>Not applied</button>
    </div>
    <${Feedback} action=${action} />
  </form>`;
}
