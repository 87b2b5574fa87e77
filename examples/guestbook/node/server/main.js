const { randomUUID } = require("node:crypto");

const PAGE_SIZE = 5;
const SORTS = { newest: "-signed_at", oldest: "signed_at", name: "sort_name" };

/**
 * The manifest's schema has checked the input.
 * @type {import("tierhost").Op<{name: string, message: string}>}
 */
exports.sign = (input, ctx) => {
  const name = input.name.trim();
  const entry = { name, sort_name: name.toLowerCase(), message: input.message.trim(), signed_at: new Date().toISOString() };
  ctx.records.put("global", "entries", randomUUID(), entry, { version: 0 });
  console.log(`${name} signed the book`);
  return entry;
};

/** @type {import("tierhost").Op<{order?: keyof SORTS, after?: string} | null>} */
exports.entries = (input, ctx) => {
  const page = ctx.records.query("global", "entries", { sort: SORTS[input?.order ?? "newest"], after: input?.after, limit: PAGE_SIZE });
  return { entries: page.documents.map((row) => row.data), next: page.next_cursor };
};
