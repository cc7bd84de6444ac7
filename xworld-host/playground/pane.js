// One seat on the playground's page: its switches, its own page in a frame, and its view as data.

import { find, outline, write } from "./dom.js";

/** @typedef {{ ai: boolean, cut: boolean, latencyMs: number, presence: string }} Role */

const VIEW_PERIOD_MS = 100;
/** @type {Record<string, string | undefined>} */
const PRESENCES = { away: "away", covered: "AI covers", left: "left" };

export class Pane {
  /** @type {HTMLElement} */
  element = find("#pane").content.firstElementChild.cloneNode(true);
  /** @type {Record<string, unknown>} */
  #shown = {};

  /**
   * @param {number | null} seat None for the spectator.
   * @param {(order: object) => void} order
   */
  constructor(seat, order) {
    const [title, frame, data] = ["h2", "iframe", "pre"].map((tag) => find(tag, this.element));
    title.textContent =
      frame.title =
      this.element.ariaLabel =
        seat === null ? "Spectator" : `Seat ${seat}`;
    frame.src = `seat?seat=${seat ?? "none"}`;
    for (const name of ["ai", "cut"]) {
      const input = this.#input(name);
      input.onchange = () => order({ type: "role", seat, [name]: input.checked });
      find(`label:has([name=${name}])`, this.element).hidden = seat === null;
    }
    const latency = this.#input("latency");
    latency.oninput = () => {
      const ms = Math.min(Math.max(Math.round(latency.valueAsNumber) || 0, 0), Number(latency.max));
      order({ type: "latency", seat, ms });
    };

    const showView = () => {
      if (data.hidden || !this.element.isConnected) return;
      write(data, outline(frame.contentWindow.currentView?.()));
      setTimeout(showView, VIEW_PERIOD_MS);
    };
    this.#input("data").onchange = () => {
      data.hidden = !this.#input("data").checked;
      showView();
    };
  }

  /**
   * @param {Role} role
   * @param {boolean} hasAi
   */
  show({ ai, cut, latencyMs, presence }, hasAi) {
    write(find(".presence", this.element), PRESENCES[presence] ?? "");
    this.#input("ai").disabled = !hasAi;
    // A status that was already on its way must not undo a click.
    for (const [name, value] of Object.entries({ ai, cut, latency: latencyMs })) {
      if (value !== this.#shown[name])
        Object.assign(this.#input(name), name === "latency" ? { value } : { checked: value });
      this.#shown[name] = value;
    }
  }

  /**
   * @param {string} name
   * @returns {HTMLInputElement}
   */
  #input(name) {
    return find(`[name=${name}]`, this.element);
  }
}
