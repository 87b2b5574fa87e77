const { randomUUID } = require("node:crypto");
const { AppError, HostError } = require("tierhost");

/** @import {Documents, Job, Lookup, Op} from "tierhost" */
/** @typedef {{name: string, cents: number, stock: number, photo: string | null}} Product */

/** @type {Op<{max_cents?: number | null}>} */
exports.products = ({ max_cents }, ctx) => {
  const range = { cents: { lte: max_cents } };
  /** @type {Documents<Product>} */
  const { documents } = ctx.records.query("global", "products", { range, sort: "cents" });
  return {
    total: ctx.records.count("global", "products", { range }),
    products: documents.map(({ doc, data }) => ({ ...data, id: doc, photo: data.photo && ctx.blobs.url(data.photo) })),
  };
};

/** @type {Op<{name: string, cents: number, stock: number, photo?: string}>} */
exports.add_product = ({ name, cents, stock, photo }, ctx) => {
  if (photo && !ctx.blobs.info(photo).content_type.startsWith("image/")) {
    throw new AppError("not_a_photo", "That file is not an image.", { status: 415 });
  }
  const id = randomUUID();
  ctx.records.put("global", "products", id, { name, cents, stock, photo: photo ?? null });
  return { id };
};

/** @type {Op<{basket: {product: string, quantity: number}[]}>} */
exports.checkout = ({ basket }, ctx) =>
  ctx.records.transaction((tx) => {
    const lines = basket.map(({ product: id, quantity }) => {
      /** @type {Lookup<Product>} */
      const { doc: product } = tx.get("global", "products", id);
      if (!product) throw new AppError("no_such_product", "That product is no longer sold.", { status: 404 });
      if (product.stock < quantity) {
        const data = { product: id, left: product.stock };
        throw new AppError("out_of_stock", `Only ${product.stock} left of ${product.name}.`, { status: 409, data });
      }
      tx.put("global", "products", id, { ...product, stock: product.stock - quantity });
      return { name: product.name, quantity, cents: product.cents * quantity };
    });
    tx.put("global", "orders", ctx.run_id, { member: ctx.user_id, lines });
    return { order: ctx.run_id, cents: lines.reduce((sum, line) => sum + line.cents, 0) };
  });

/** @type {Op} */
exports.start_report = (_, ctx) => ctx.jobs.start("report");

/** @type {Op<{id: string}>} */
exports.report_status = ({ id }, ctx) => {
  try {
    /** @type {Job<{blob: string}>} */
    const { status, progress, result } = ctx.jobs.get(id);
    return { status, progress, url: result && ctx.blobs.url(result.blob) };
  } catch (error) {
    if (!(error instanceof HostError && error.code === "not_found")) throw error;
    throw new AppError("no_such_report", "That report is gone.", { status: 404 });
  }
};
