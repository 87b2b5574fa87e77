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

exports.HostError = HostError;
