const [form] = document.forms;
const [output] = form.getElementsByTagName("output");

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const response = await fetch("_terminus/server/greet", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ input: { name: new FormData(form).get("name") } }),
  });
  const { result, error } = await response.json();
  output.textContent = error ? error.message : `${result.greeting} This is visit ${result.visits}.`;
});
