/** @type {import("tierhost").Op} */
exports.whoami = (input, ctx) => ({ member: ctx.user_id, profile: ctx.call("profile") });
