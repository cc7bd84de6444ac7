// Shows the counter, and sends numbers to add to it. A `ServerRoom`'s messages are an opcode and
// bytes, laid out as `src/lib.rs` says.

/** @import { Message } from "xworld" */
/** @import { Context } from "xworld/game" */

const ADD = 1;
const COUNT = 2;
const LAST_TICK = 3;

const ENGLISH = {
  add: "Add",
  help: "Each tick adds what you send, or 1.",
  over: "That was the last tick.",
  playAgain: "Play again",
  lobby: "Lobby",
};
/** @type {typeof ENGLISH} */
const CHINESE = {
  add: "加",
  help: "每一拍加上你发送的数，没有发送就加 1。",
  over: "这是最后一拍。",
  playAgain: "再玩一次",
  lobby: "返回大厅",
};

const PAGE = `<style>
  footer { position: absolute; inset: calc(50% + 90px) 0 auto; text-align: center; }
  button {
    min-width: 84px; margin: 5px; padding: 14px 20px; border: 0; border-radius: 14px;
    background: #ffd166; color: #12142b; font: 700 18px system-ui, sans-serif; cursor: pointer;
    touch-action: manipulation;
  }
  output { position: absolute; clip-path: inset(50%); }
</style><output></output><footer></footer>`;

/** @type {Context} */
let ctx;
let words = ENGLISH;
let tick = 0;
let counter = 0n;
/** Falls from 1 to 0 after each tick. */
let pulse = 0;

/** @param {Context} context */
export function onEnter(context) {
  [ctx, tick, counter, pulse] = [context, 0, 0n, 0];
  words = ctx.language.startsWith("zh") ? CHINESE : ENGLISH;
  ctx.root.innerHTML = PAGE;
  offer({ [`${words.add} 5`]: () => add(5), [`${words.add} 100`]: () => add(100) });
}

/** @param {Message} message */
export function onMessage({ opcode, bytes }) {
  if (opcode !== COUNT) return;
  const fields = new DataView(bytes.buffer);
  tick = Number(fields.getBigUint64(0, true));
  counter = fields.getBigInt64(8, true);
  pulse = 1;
  ctx.root.querySelector("output")?.replaceChildren(`Tick ${tick}: ${counter}`);
}

export function onEnd() {
  offer({ [words.playAgain]: ctx.playAgain, [words.lobby]: ctx.exit });
}

/** @param {number} dt */
export function onUpdate(dt) {
  pulse = Math.max(0, pulse - 4 * dt);
  const pen = /** @type {CanvasRenderingContext2D} */ (ctx.canvas.getContext("2d"));
  pen.reset();
  pen.translate(ctx.canvas.width / 2, ctx.canvas.height / 2);
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.textAlign = "center";

  pen.fillStyle = "#f2f3ff";
  pen.font = `800 ${110 + 24 * pulse}px system-ui, sans-serif`;
  pen.fillText(String(counter), 0, -25, 320);
  pen.fillStyle = "#a3a8d4";
  pen.font = "16px system-ui, sans-serif";
  pen.fillText(ctx.result ? words.over : words.help, 0, 65);
  for (let dot = 0; dot < LAST_TICK; dot++) {
    pen.fillStyle = dot < tick ? "#ffd166" : "#31366a";
    pen.beginPath();
    pen.arc(30 * (dot - (LAST_TICK - 1) / 2), 18, 9, 0, 2 * Math.PI);
    pen.fill();
  }
}

/** @param {number} amount */
function add(amount) {
  const bytes = new Uint8Array(4);
  new DataView(bytes.buffer).setInt32(0, amount, true);
  ctx.send(ADD, bytes);
}

/** @param {Record<string, () => void>} actions By their buttons' labels. */
function offer(actions) {
  const buttons = Object.entries(actions).map(([textContent, onclick]) =>
    Object.assign(document.createElement("button"), { textContent, onclick }),
  );
  ctx.root.querySelector("footer")?.replaceChildren(...buttons);
}
