// Lists all that a presentation is told of its match, for the browser tests to read.

/** @type {import("xworld").Context<{ options: string }, "End">} */
let ctx;

/** @param {typeof ctx} context */
export function onEnter(context) {
  ctx = context;
  ctx.root.style.color = "white";
  Object.assign(ctx.root.dataset, { mode: ctx.mode, language: ctx.language });
  add("output", ctx.view.options);
  add("button", "End").onclick = () => ctx.send("End");
  for (const seat of ctx.players.keys()) onJoin(seat);
}

/** @param {number} seat */
export function onJoin(seat) {
  const { name, team } = ctx.players[seat];
  add("li", team === null ? name : `${name} on ${team}`);
}

/** @type {(tag: string, textContent: string) => HTMLElement} */
function add(tag, textContent) {
  return ctx.root.appendChild(Object.assign(document.createElement(tag), { textContent }));
}
