const Stripe = require("stripe");
const { HostError, RetryableError, TerminalError } = require("tierhost");

// The host puts the real key in. Steps do the retrying, because they hold no process while they wait.
const stripe = new Stripe("placeholder", { maxNetworkRetries: 0 });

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
 * Says whether a request to Stripe is worth another attempt, and when. The host sees to it that none pays twice.
 * @param {any} error
 * @returns {never}
 */
function retryOrGiveUp(error) {
  const { statusCode: status, headers, message } = error;
  if (status < 500 && status !== 409 && status !== 429) throw new TerminalError(message);
  const seconds = Number(headers?.["retry-after"]);
  throw seconds > 0 ? new RetryableError(message, { delay: `${seconds}s` }) : error;
}

/**
 * @param {string} order
 * @param {number} amount
 * @param {string} card
 */
async function charge(order, amount, card) {
  const payment = await stripe.paymentIntents.create({
    amount,
    currency: "eur",
    payment_method: card,
    confirm: true,
    automatic_payment_methods: { enabled: true, allow_redirects: "never" },
    metadata: { order },
  });
  return payment.id;
}

/** @param {string} id */
async function takeBack(id) {
  const { status } = await stripe.paymentIntents.retrieve(id);
  if (status === "succeeded") await stripe.refunds.create({ payment_intent: id });
  else if (status !== "canceled") await stripe.paymentIntents.cancel(id);
}

/** @type {import("tierhost").Op<{item: string}>} */
exports.stock = ({ item }, ctx) => unitsLeft(/** @type {Holds | null} */ (ctx.records.get("global", "stock", item).doc) ?? {});

/** @type {import("tierhost").Op<{item: string, quantity: number, card?: string, pay_within?: string}>} */
exports.order = async ({ item, quantity, card = "pm_card_visa", pay_within = "15m" }, ctx) => {
  await ctx.step("reserve", () => hold(ctx, item, quantity), { undo: () => hold(ctx, item, 0) });
  await ctx.step("charge", () => charge(ctx.run_id, quantity * CENTS_FOR_EACH_UNIT, card).catch(retryOrGiveUp), {
    undo: (id) => takeBack(id).catch(retryOrGiveUp),
  });
  if (!(await ctx.waitForSignal("paid", { timeout: pay_within }))) throw new Error(`not paid within ${pay_within}`);
  await ctx.step("confirm", () => ctx.records.put("global", "orders", ctx.run_id, { item, quantity }));
  return "confirmed";
};

/**
 * Runs as the member system, which can reach any member's run.
 * @type {import("tierhost").Op<{type: string, data: {object: {metadata?: {order?: string}}}}, void>}
 */
exports.payment = ({ type, data }, ctx) => {
  const order = data.object.metadata?.order;
  if (type === "payment_intent.succeeded" && order) ctx.jobs.signal(order, "paid");
};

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
