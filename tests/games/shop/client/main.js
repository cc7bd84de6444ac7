/** @param {import("xworld/game").Context} ctx */
export function onEnter(ctx) {
  Object.assign(globalThis, { ctx });
}

export function onEnd() {}
