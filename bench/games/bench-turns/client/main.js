// Only the load generator plays this game, so nothing is drawn.
export function onEnter() {}
