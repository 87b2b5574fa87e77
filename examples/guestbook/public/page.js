/** @typedef {{name: string, message: string, signed_at: string}} Entry */

const form = /** @type {HTMLFormElement} */ (document.querySelector("#sign"));
const signButton = /** @type {HTMLButtonElement} */ (form.querySelector("button"));
const order = /** @type {HTMLSelectElement} */ (document.querySelector("#order"));
const list = /** @type {HTMLElement} */ (document.querySelector("#entries"));
const more = /** @type {HTMLElement} */ (document.querySelector("#more"));
const errorLine = /** @type {HTMLElement} */ (document.querySelector("#error"));

/** @type {string | null} */
let next = null;
let latestLoad = 0;

/**
 * @param {string} op
 * @param {unknown} input
 */
async function call(op, input) {
  const response = await fetch(`_terminus/server/${op}`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ input }),
  });
  const { result, error } = await response.json();
  if (error) throw new Error(error.message.split("\n", 1)[0]); // The rest is a stack trace, which the console shows.
  return result;
}

/** @param {Entry} entry */
function render(entry) {
  const item = document.createElement("li");
  const parts = { strong: entry.name, time: new Date(entry.signed_at).toLocaleString(), p: entry.message };
  for (const [tag, textContent] of Object.entries(parts)) item.append(Object.assign(document.createElement(tag), { textContent }));
  return item;
}

/** @param {string | null} after */
async function load(after) {
  const thisLoad = ++latestLoad;
  if (!after) more.hidden = true; // The cursor that it has is for the last order.
  const page = await call("entries", { order: order.value, after });
  if (thisLoad !== latestLoad) return;
  if (!after) list.replaceChildren();
  list.append(...page.entries.map(render));
  next = page.next;
  more.hidden = !next;
}

async function sign() {
  signButton.disabled = true; // Otherwise a double click would sign twice.
  await call("sign", Object.fromEntries(new FormData(form))).finally(() => (signButton.disabled = false));
  form.reset();
  order.value = "newest";
  await load(null);
}

/** @param {Promise<void>} work */
function showErrors(work) {
  errorLine.textContent = "";
  work.catch((error) => (errorLine.textContent = error.message));
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  showErrors(sign());
});
order.addEventListener("change", () => showErrors(load(null)));
more.addEventListener("click", () => showErrors(load(next)));
showErrors(load(null));
