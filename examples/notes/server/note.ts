import MarkdownIt from "markdown-it";
import * as z from "zod";

export const Draft = z.object({ text: z.string().trim().min(1).max(10_000) });

export interface Note {
  /** Safe to show: markdown-it escapes any HTML in the text, and refuses script links. */
  html: string;
  written_at: string;
}

export function render(draft: z.infer<typeof Draft>): Note {
  return { html: new MarkdownIt().render(draft.text), written_at: new Date().toISOString() };
}
