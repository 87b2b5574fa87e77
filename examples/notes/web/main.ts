import type { Note } from "../server/note";
import "./style.css";

const form = document.querySelector("form")!;

async function call<Result>(op: string, input: unknown): Promise<Result> {
  const response = await fetch(`/_terminus/server/${op}`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ input }),
  });
  const { result, error } = await response.json();
  form.querySelector("output")!.textContent = error?.message ?? "";
  if (error) throw new Error(error.message);
  return result;
}

async function show(): Promise<void> {
  const notes = await call<Note[]>("list", null);
  const articles = notes.map((note) => Object.assign(document.createElement("article"), { innerHTML: note.html }));
  document.querySelector("main")!.replaceChildren(...articles);
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const button = form.querySelector("button")!;
  button.disabled = true; // Otherwise a double click would save twice.
  await call("save", Object.fromEntries(new FormData(form))).finally(() => (button.disabled = false));
  form.reset();
  await show();
});
await show();
