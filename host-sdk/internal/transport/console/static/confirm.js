import { render } from "preact";
import { html } from "./parts.js";

/**
 * Asks before something that cannot be taken back. The focus is on the harmless answer.
 * @param {string} question
 * @param {string} verb The label of the button that goes ahead.
 * @returns {Promise<boolean>}
 */
export function confirmed(question, verb) {
  const dialog = document.body.appendChild(document.createElement("dialog"));
  dialog.setAttribute("aria-label", verb);
  render(html`<form method="dialog">
    <p>${question}</p>
    <div class="row"><button autofocus>Keep it</button><button class="danger" value="yes">${verb}</button></div>
  </form>`, dialog);
  dialog.showModal();
  dialog.onmousedown = (event) => event.target !== dialog; // A click beside it leaves the focus where it is.
  const dismiss = () => dialog.close(); // The question is about a page that has been left.
  addEventListener("hashchange", dismiss);
  return new Promise((resolve) => dialog.addEventListener("close", () => {
    removeEventListener("hashchange", dismiss);
    dialog.remove();
    resolve(dialog.returnValue === "yes");
  }));
}
