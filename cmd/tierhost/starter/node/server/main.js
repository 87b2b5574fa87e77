/** @type {import("tierhost").Op<{name: string}>} */
exports.greet = ({ name }, ctx) => {
  const { doc, version } = ctx.records.get("global", "visits", name);
  const visits = Number(doc ?? 0) + 1;
  // With the version, the put fails if another call has written in between.
  ctx.records.put("global", "visits", name, visits, { version });
  console.log(`${name} came by`);
  return { greeting: `Hello, ${name}!`, visits };
};
