/** A failure that a player should hear of. `code` and `facts` are enough to translate it. */
export class ClientError extends Error {
  /**
   * @param {string} code One of the client's own, or the server's.
   * @param {string} message In English.
   * @param {{ file?: string, reason?: string, status?: number, trace?: string }} [facts]
   */
  constructor(code, message, facts = {}) {
    super(message);
    this.name = "ClientError";
    this.code = code;
    this.facts = facts;
  }

  /** @param {{ code: string, reason: string }} refusal As the server or the session words it. */
  static refusal({ code, reason }) {
    return new ClientError(code, reason, { reason });
  }

  static cancelled() {
    return new ClientError("cancelled", "the player has moved on");
  }

  /**
   * Leaves a `ClientError` as it is, and files anything else under `code`.
   * @param {unknown} error
   * @param {string} code
   */
  static from(error, code) {
    if (error instanceof ClientError) return error;
    return new ClientError(code, String(error), { reason: String(error) });
  }
}
