const { HostError, TerminalError } = require("tierhost");

const UNITS_OF_EACH_ITEM = 10;
const CENTS_FOR_EACH_UNIT = 450;

/** @typedef {import("tierhost").Context} Context */
/** @typedef {Record<string, number>} Holds The units of an item that each order holds. */

/** @param {Holds} holds */
const unitsLeft = (holds) => Object.values(holds).reduce((left, held) => left - held, UNITS_OF_EACH_ITEM);

/**
 * Sets what this order holds. A step may run twice, so it sets and never adds.
 * @param {Context} ctx
 * @param {string} item
 * @param {number} quantity
 */
function hold(ctx, item, quantity) {
  for (;;) {
    const { doc, version } = ctx.records.get("global", "stock", item);
    const holds = { .../** @type {Holds | null} */ (doc), [ctx.run_id]: quantity };
    if (unitsLeft(holds) < 0) throw new TerminalError(`there are not ${quantity} of ${item} left`);
    try {
      return ctx.records.put("global", "stock", item, holds, { version });
    } catch (error) {
      if (!(error instanceof HostError && error.code === "version_conflict")) throw error;
    }
  }
}

/**
 * Asks the payment provider. A 5xx is worth another attempt, which the host sends under the same idempotency key.
 * @param {Context} ctx
 * @param {string} template
 * @param {Record<string, unknown>} params
 */
function ask(ctx, template, params) {
  const { status, body } = ctx.egress.invoke(template, params);
  if (status >= 400) throw new (status < 500 ? TerminalError : Error)(`the provider answered ${status}: ${body}`);
  return JSON.parse(body);
}

/** @type {import("tierhost").Op<{item: string}>} */
exports.stock = ({ item }, ctx) => unitsLeft(/** @type {Holds | null} */ (ctx.records.get("global", "stock", item).doc) ?? {});

/** @type {import("tierhost").Op<{item: string, quantity: number, card?: string, pay_within?: string}>} */
exports.order = async ({ item, quantity, card = "good", pay_within = "15m" }, ctx) => {
  await ctx.step("reserve", () => hold(ctx, item, quantity), { undo: () => hold(ctx, item, 0) });
  await ctx.step("charge", () => ask(ctx, "charge", { order: ctx.run_id, card, cents: quantity * CENTS_FOR_EACH_UNIT }), {
    undo: (charge) => ask(ctx, "refund", { charge: charge.id }),
  });
  if (!(await ctx.waitForSignal("paid", { timeout: pay_within }))) throw new Error(`not paid within ${pay_within}`);
  await ctx.step("confirm", () => ctx.records.put("global", "orders", ctx.run_id, { item, quantity }));
  return "confirmed";
};

/**
 * Runs as the member system, which can reach any member's run.
 * @type {import("tierhost").Op<{order: string}>}
 */
exports.payment = (event, ctx) => ctx.jobs.signal(event.order, "paid", event);

/** @type {import("tierhost").Op} */
exports.digest = (input, ctx) => {
  const digest = { orders: 0, units: 0 };
  /** @type {string | null} */
  let after = null;
  do {
    /** @type {import("tierhost").Documents<{quantity: number}>} */
    const page = ctx.records.query("global", "orders", { after });
    digest.orders += page.documents.length;
    for (const { data } of page.documents) digest.units += data.quantity;
    after = page.next_cursor;
  } while (after);
  ctx.records.put("global", "digests", ctx.cause.kind === "schedule" ? ctx.cause.slot : "by hand", digest);
  return digest;
};
