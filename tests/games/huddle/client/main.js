// Tests play this game without a browser, so there is nothing to draw.
export function onEnter() {}
