import { randomUUID } from "node:crypto";
import type { Op } from "tierhost";
import { Draft, type Note, render } from "./note";

export const save: Op<unknown, Note> = (input, ctx) => {
  const note = render(Draft.parse(input));
  ctx.records.put("installation", "notes", randomUUID(), note);
  return note;
};

export const list: Op<null, Note[]> = (_, ctx) =>
  ctx.records.query<Note>("installation", "notes", { sort: "-written_at", limit: 20 }).documents.map((row) => row.data);
