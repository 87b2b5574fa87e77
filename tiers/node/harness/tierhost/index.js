// The module that ops import as "tierhost".
"use strict";

/** A host call was refused. */
class HostError extends Error {
  /**
   * @param {string} message
   * @param {string} code
   * @param {number} status
   */
  constructor(message, code, status) {
    super(message);
    this.code = code;
    this.status = status;
  }
}
HostError.prototype.name = "HostError";

/** Thrown in a step, it stops the retries. */
class TerminalError extends Error {}
TerminalError.prototype.name = "TerminalError";

/** Thrown in a step, it may name the delay before the next attempt. */
class RetryableError extends Error {
  /**
   * @param {string} [message]
   * @param {{delay?: string | number} | string | number} [options]
   */
  constructor(message, options) {
    super(message);
    this.delay = typeof options === "object" ? options?.delay : options;
  }
}
RetryableError.prototype.name = "RetryableError";

/** A failure that the app means, and that its caller gets as it is. */
class AppError extends Error {
  /**
   * @param {string} code
   * @param {string} [message]
   * @param {{status?: number, data?: unknown} | null} [options]
   */
  constructor(code, message, options) {
    if (typeof (options ?? {}) !== "object" || Object.keys(options ?? {}).some((key) => key !== "status" && key !== "data")) {
      throw new TypeError("an AppError's third argument is {status, data}");
    }
    super(message ?? code);
    this.code = code;
    this.status = options?.status ?? 400;
    this.data = options?.data ?? null;
  }
}
AppError.prototype.name = "AppError";

exports.AppError = AppError;
exports.HostError = HostError;
exports.RetryableError = RetryableError;
exports.TerminalError = TerminalError;
