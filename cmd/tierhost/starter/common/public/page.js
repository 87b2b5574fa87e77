import { call, watch } from "./_tierhost/client.js";

const [form] = document.forms;
const [button] = form.getElementsByTagName("button");
const [output] = form.getElementsByTagName("output");
const [list] = document.getElementsByTagName("ol");

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  button.disabled = true; // Otherwise a double click would count two visits.
  output.textContent = await call("greet", { name: String(new FormData(form).get("name")) }).then(
    ({ greeting, visits }) => `${greeting} This is visit ${visits}.`,
    (error) => error.message,
  );
  form.reset();
  button.disabled = false;
});

/** @param {{name: string, visits: number}} visitor */
const item = ({ name, visits }) => Object.assign(document.createElement("li"), { textContent: `${name}: ${visits}` });

watch("visitors", null, (visitors, error) => list.replaceChildren(...(error ? [error.message] : visitors.map(item))));
