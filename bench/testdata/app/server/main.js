exports.transfer = ([from, to], ctx) => {
  let attempts = 0;
  ctx.records.transaction((tx) => {
    attempts++;
    const [mine, theirs] = [from, to].map((id) => tx.get("global", "accounts", String(id)).doc ?? 0);
    tx.put("global", "accounts", String(from), mine - 1);
    tx.put("global", "accounts", String(to), theirs + 1);
  });
  return attempts;
};
exports.total = (_, ctx) => ctx.records.query("global", "accounts").documents.reduce((sum, { data }) => sum + data, 0);
exports.put = ([id, value], ctx) => ctx.records.put("global", "accounts", id, value);
exports.get = (_, ctx) => ctx.records.get("global", "accounts", "watched").doc;
exports.link = (id, ctx) => ctx.blobs.url(id);
