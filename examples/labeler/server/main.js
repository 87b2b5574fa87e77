const API = "http://127.0.0.1:3000/api/v1";
const WORDS = { bug: /\b(bug|crash\w*|error|broken)\b/i, question: /\?|\bhow (do|can|to)\b/i };

/** @typedef {{action: string, issue: {number: number, title: string, body: string}, repository: {full_name: string}}} IssueEvent */

/** @type {import("tierhost").Op<IssueEvent>} */
exports.label = async ({ action, issue, repository }, ctx) => {
  if (ctx.request?.headers["x-github-event"] !== "issues" || action !== "opened") return [];
  const labels = Object.entries(WORDS).flatMap(([label, words]) => (words.test(`${issue.title}\n${issue.body}`) ? [label] : []));
  if (labels.length === 0) return [];

  await ctx.step("label", async () => {
    // The host adds the token.
    const response = await fetch(`${API}/repos/${repository.full_name}/issues/${issue.number}/labels`, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ labels }),
    });
    if (!response.ok) throw new Error(`Gitea answered ${response.status}: ${await response.text()}`);
  });
  return labels;
};
