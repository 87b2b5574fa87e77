// Triages each new issue of a GitHub repository. Nothing is written there until a person has agreed.
// Put your repository into terminus.json, and send its "issues" webhook to /hooks/on_issue.

/** @import {Context} from "tierhost" */
/** @typedef {{number: number, title: string, body: string | null}} Issue */

/**
 * @param {{action?: string, issue?: Issue}} event
 * @param {Context} ctx
 */
exports.on_issue = async ({ action, issue }, ctx) => {
  if (action !== "opened" || !issue) return null;
  const { number, title, body } = issue;

  // add_label writes, so the host holds it until someone approves.
  /** @type {{summary: string, duplicate_of: number | null}} */
  const { summary, duplicate_of } = await ctx.operators.run("triage", { number, title, body });
  await ctx.step("remember", () => ctx.records.put("global", "issues", String(number), { number, title, summary }));

  const question = `Close #${number} (${title}) as a duplicate of #${duplicate_of}?`;
  const closed = duplicate_of !== null && (await ctx.ask(question, { schema: { type: "boolean" }, timeout: "3d" })) === true;
  if (closed) {
    await ctx.step("close", () => {
      const { status } = ctx.egress.invoke("close_issue", { number });
      if (status !== 200) throw new Error(`GitHub answered ${status}`);
    });
  }
  return { summary, closed };
};

/** @param {string} text */
const wordsOf = (text) => text.toLowerCase().match(/\p{L}{4,}/gu) ?? [];

/**
 * @param {{text: string}} input
 * @param {Context} ctx
 */
exports.similar_issues = ({ text }, ctx) => {
  const wanted = new Set(wordsOf(text));
  /** @type {import("tierhost").Documents<{title: string}>} */
  const latest = ctx.records.query("global", "issues", { sort: "-number" });
  return latest.documents
    .map(({ data }) => ({ ...data, shared_words: wordsOf(data.title).filter((word) => wanted.has(word)).length }))
    .filter(({ shared_words }) => shared_words > 0)
    .sort((a, b) => b.shared_words - a.shared_words)
    .slice(0, 5);
};
