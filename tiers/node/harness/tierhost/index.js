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

exports.HostError = HostError;
exports.RetryableError = RetryableError;
exports.TerminalError = TerminalError;
