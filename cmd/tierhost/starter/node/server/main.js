/** @type {import("tierhost").Op<{name: string}>} */
exports.greet = ({ name }, ctx) => {
  // If another call writes in between, the function runs again, so no visit is lost.
  const visits = ctx.records.transaction((tx) => {
    const before = /** @type {{visits: number} | null} */ (tx.get("global", "visits", name).doc);
    const visits = (before?.visits ?? 0) + 1;
    tx.put("global", "visits", name, { visits });
    return visits;
  });
  console.log(`${name} came by`);
  return { greeting: `Hello, ${name}!`, visits };
};

/** @type {import("tierhost").Op} */
exports.visitors = (_, ctx) => {
  /** @type {import("tierhost").Documents<{visits: number}>} */
  const { documents } = ctx.records.query("global", "visits", { sort: "-visits", limit: 10 });
  return documents.map(({ doc, data }) => ({ name: doc, visits: data.visits }));
};
