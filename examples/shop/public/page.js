import { call, upload, watch } from "./_tierhost/client.js";

/** @type {(selector: string, within?: ParentNode) => any} */
const find = (selector, within = document) => within.querySelector(selector);
const say = (/** @type {string} */ text) => (find("[role=status]").textContent = text);
const money = (/** @type {number} */ cents) => (cents / 100).toFixed(2);
const toCents = (/** @type {unknown} */ price) => Math.round(Number(price) * 100);

/**
 * Handles a form's submissions one at a time, and shows why one failed.
 * @param {string} selector
 * @param {(fields: FormData) => Promise<void>} handle
 */
function onSubmit(selector, handle) {
  const [form, button] = [find(selector), find(`${selector} button`)];
  form.addEventListener("submit", async (/** @type {Event} */ event) => {
    event.preventDefault();
    button.disabled = true;
    await handle(new FormData(form)).then(() => form.reset(), (error) => say(error.message));
    button.disabled = false;
  });
}

/** @param {{id: string, name: string, cents: number, stock: number, photo: string | null}} product */
function card({ id, name, cents, stock, photo }) {
  // An existing card is kept, and with it the quantity that has been typed.
  const item = document.getElementById(id) ?? find("template").content.firstElementChild.cloneNode(true);
  item.id = find("input", item).name = id;
  find("strong", item).textContent = name;
  find(".price", item).textContent = money(cents);
  find(".stock", item).textContent = `${stock} in stock`;
  Object.assign(find("img", item), photo ? { src: photo } : { hidden: true });
  return item;
}

let stopProducts = () => {};
function watchProducts() {
  const limit = find("#limit").value;
  stopProducts();
  stopProducts = watch("products", { max_cents: limit ? toCents(limit) : null }, (result, error) => {
    if (error) return say(error.message);
    const focused = /** @type {HTMLElement | null} */ (document.activeElement);
    find("ul").replaceChildren(...result.products.map(card));
    focused?.focus();
    find("#total").textContent = `Products: ${result.total}`;
  });
}
find("#limit").addEventListener("input", watchProducts);
watchProducts();

onSubmit("#basket", async (fields) => {
  const basket = [...fields].map(([product, quantity]) => ({ product, quantity: Number(quantity) })).filter((line) => line.quantity > 0);
  say(basket.length > 0 ? `Ordered, for ${money((await call("checkout", { basket })).cents)}.` : "Choose a quantity first.");
});

onSubmit("#add", async (fields) => {
  const [file] = find("[name=photo]").files;
  const photo = file && (await upload(file)).id;
  await call("add_product", { name: String(fields.get("name")), cents: toCents(fields.get("price")), stock: Number(fields.get("stock")), photo });
  say("Added.");
});

let stopReport = () => {};
onSubmit("#report", async () => {
  const { id } = await call("start_report");
  stopReport();
  stopReport = watch("report_status", { id }, (job, error) => {
    if (error) return say(error.message);
    say(`The report is ${job.status}.`);
    find("progress").value = job.url ? 1 : (job.progress?.done ?? 0) / (job.progress?.total || 1);
    Object.assign(find("#report a"), { href: job.url ?? "", hidden: !job.url });
  });
});
