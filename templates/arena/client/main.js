// The arena, drawn on a canvas. The player's own runner follows the predicted view, so it answers
// at once; the others follow `ctx.smooth`, a moment behind the server.

/** @import { Bump, Context, Field, Pickup, Point, Runner } from "xworld/game" */

// These follow the rules in `src/`.
const STEP_SECONDS = 1 / 20;
const CELL = 100;
const BOARD = 15 * CELL;
const RADIUS = 36;
const COOLDOWN_TICKS = 40;

/** The height of the scores above the board, in the board's units. */
const HEADER = 190;
/** How far a finger moves for full speed, in CSS pixels. */
const STICK_RADIUS = 44;
const SPARK_SECONDS = 0.6;

const SEATS = ["#5ee0c8", "#ff7a8a", "#ffb35c", "#c39bff"];
const COLOURS = { ink: "#12142b", text: "#f2f3ff", quiet: "#a3a8d4", gold: "#ffd166" };
/** A colour, and the x and y of each corner. */
const SHAPES = {
  Gem: { colour: "#7df9ff", corners: [0, -33, 26, 0, 0, 33, -26, 0] },
  Bolt: { colour: "#b6ff6b", corners: [10, -38, 3, -7, 24, -7, -10, 38, -3, 7, -24, 7] },
  Star: {
    colour: COLOURS.gold,
    corners: [0, -42, 12, -16, 40, -13, 19, 6, 25, 34, 0, 20, -25, 34, -19, 6, -40, -13, -12, -16],
  },
};
const KEYS = {
  left: ["ArrowLeft", "KeyA"],
  right: ["ArrowRight", "KeyD"],
  up: ["ArrowUp", "KeyW"],
  down: ["ArrowDown", "KeyS"],
};

const ENGLISH = {
  goal: "Grab the most gems",
  touchHelp: "Drag anywhere to run",
  keyHelp: "Arrows or WASD to run, Space to dash",
  tip: "Dash into a rival to spill theirs",
  dash: "Dash",
  fast: "Fast!",
  you: "You",
  places: ["You win!", "Second place", "Third place", "Fourth place"],
  over: "Time's up",
  rematch: "Rematch",
  playAgain: "Play again",
  lobby: "Lobby",
  room: "Back to room",
};
/** @type {typeof ENGLISH} */
const CHINESE = {
  goal: "抢到最多的宝石",
  touchHelp: "拖动屏幕任意位置来移动",
  keyHelp: "方向键或 WASD 移动，空格键冲刺",
  tip: "冲撞对手，撞落他们的宝石",
  dash: "冲刺",
  fast: "加速！",
  you: "你",
  places: ["你赢了！", "第二名", "第三名", "第四名"],
  over: "时间到",
  rematch: "再来一局",
  playAgain: "重新匹配",
  lobby: "返回大厅",
  room: "返回房间",
};

const PAGE = `<style>
  section { position: absolute; inset: 0; touch-action: none; user-select: none; }
  button {
    border: 0; background: ${SEATS[0]}; color: ${COLOURS.ink}; cursor: pointer;
    font: 700 18px system-ui, sans-serif;
  }
  #dash { position: absolute; inset: auto 22px 26px auto; width: 96px; height: 96px; border-radius: 50%; }
  #dash.cooling { opacity: 0.35; }
  @media not (any-pointer: coarse) { #dash { display: none; } }
  footer { position: absolute; inset: auto 10px 9%; display: flex; gap: 10px; justify-content: center; }
  footer button { width: 150px; height: 52px; border-radius: 14px; font-size: 16px; }
  footer button + button { background: #3a3f80; color: ${COLOURS.text}; }
  p { position: absolute; clip-path: inset(50%); }
</style><section><button id="dash" tabindex="-1"></button></section><p role="status"></p>`;

/** @type {Context} */
let ctx;
/** @type {CanvasRenderingContext2D} */
let pen;
/** @type {Controls} */
let controls;
/** @type {Point} Where the player's runner is drawn: on its way to the predicted place. */
let own;
let words = ENGLISH;
let untilStep = 0;
let seconds = 0;
/** @type {{ at: Point, colour: string, text: string, born: number }[]} */
let sparks = [];

/** @param {Context} context */
export function onEnter(context) {
  [ctx, untilStep, seconds, sparks] = [context, 0, 0, []];
  pen = /** @type {CanvasRenderingContext2D} */ (ctx.canvas.getContext("2d"));
  words = ctx.language.startsWith("zh") ? CHINESE : ENGLISH;
  ctx.root.innerHTML = PAGE;
  element("#dash").textContent = words.dash;
  controls = new Controls();
  own = { ...ctx.view.runners[ctx.seat].at };
  ctx.watchItems((field) => field.pickups, {
    key: (pickup) => pickup.id,
    removed: ({ at, kind }) =>
      spark(at, SHAPES[kind].colour, { Gem: "", Star: "+5", Bolt: words.fast }[kind]),
  });
}

/** @param {Bump} bump */
export function onMessage({ victim, spilled }) {
  spark(ctx.view.runners[victim].at, COLOURS.text, spilled ? `-${spilled}` : "");
}

export function onEnd() {
  const footer = document.createElement("footer");
  const ways = ctx.hasRoom
    ? { [words.room]: ctx.exit }
    : { [words.playAgain]: ctx.playAgain, [words.lobby]: ctx.exit };
  for (const [textContent, onclick] of Object.entries({ [words.rematch]: ctx.rematch, ...ways })) {
    footer.append(Object.assign(document.createElement("button"), { textContent, onclick }));
  }
  element("section").replaceWith(footer);
  element("p").textContent = verdict();
}

/** @param {number} dt */
export function onUpdate(dt) {
  seconds += dt;
  walk(dt);
  const { width, height } = ctx.canvas;
  const scale = Math.min(width / (BOARD + 50), height / (BOARD + HEADER + 40));
  // On an upright phone the board goes high, to leave room for thumbs.
  const top = (height - scale * (BOARD + HEADER + 20)) / 6 + scale * HEADER;
  pen.reset();
  pen.setTransform(scale, 0, 0, scale, (width - scale * BOARD) / 2, top);
  pen.lineCap = pen.lineJoin = "round";

  const field = ctx.view;
  const runners = ctx.smooth((view) => view.runners).slice();
  if (!ctx.spectating) runners[ctx.seat] = { ...field.runners[ctx.seat], at: own };
  drawBoard(field.walls);
  for (const pickup of field.pickups) drawPickup(pickup);
  for (const [seat, runner] of runners.entries()) drawRunner(runner, seat);
  drawSparks();
  drawHeader(field);
  if (ctx.result) drawStandings(field, ctx.result.ranks);
  else if (!field.playing) drawCountdown(field);
  if (!ctx.result) controls.draw();

  const phase = ctx.result ? "over" : field.playing ? "playing" : "countdown";
  Object.assign(ctx.root.dataset, { phase, at: `${Math.round(own.x)},${Math.round(own.y)}` });
}

/**
 * Sends a step each twentieth of a second while there is one to take, and spreads the runner's way
 * to its predicted place over the time until the next. From rest, the first goes at once.
 * @param {number} dt
 */
function walk(dt) {
  for (let left = dt; left > 0; ) {
    if (untilStep <= 0 && sendStep()) untilStep = STEP_SECONDS;
    // At rest, only a correction from the server is left to ease in.
    const slice = untilStep > 0 ? Math.min(left, untilStep) : left;
    const share = Math.min(slice / (untilStep > 0 ? untilStep : STEP_SECONDS), 1);
    const { x, y } = ctx.view.runners[ctx.seat].at;
    own = { x: own.x + (x - own.x) * share, y: own.y + (y - own.y) * share };
    left -= slice;
    untilStep = Math.max(untilStep - slice, 0);
  }
}

function sendStep() {
  const runner = ctx.view.runners[ctx.seat];
  const { x, y } = controls.stick();
  const dash = controls.takeDash() && runner.cooldown_ticks === 0;
  // The server would refuse steps that piled up while the connection was down.
  const canMove = ctx.view.playing && ctx.connected && !ctx.result && runner.stun_ticks === 0;
  if (!canMove || !(x || y || dash || runner.dash_steps)) return false;
  ctx.send({ x, y, dash });
  return true;
}

/** The keyboard, and a stick that appears wherever a finger lands. */
class Controls {
  /** @type {Set<string>} */
  #held = new Set();
  /** @type {{ pointer: number, from: Point, tilt: Point } | undefined} */
  #touch;
  #wantsDash = false;

  constructor() {
    const { signal } = ctx;
    addEventListener("keydown", (event) => this.#press(event), { signal });
    addEventListener("keyup", (event) => this.#held.delete(event.code), { signal });
    addEventListener("blur", () => this.#held.clear(), { signal });
    const pad = element("section");
    pad.onpointerdown = (event) => {
      if (event.target !== pad) this.#wantsDash = true;
      else if (!this.#touch) {
        const from = { x: event.offsetX, y: event.offsetY };
        this.#touch = { pointer: event.pointerId, from, tilt: { x: 0, y: 0 } };
        pad.setPointerCapture(event.pointerId);
      }
    };
    pad.onpointermove = (event) => {
      if (event.pointerId !== this.#touch?.pointer) return;
      const [x, y] = [event.offsetX - this.#touch.from.x, event.offsetY - this.#touch.from.y];
      const reach = Math.max(Math.hypot(x, y), STICK_RADIUS);
      this.#touch.tilt = { x: x / reach, y: y / reach };
    };
    pad.onpointerup = pad.onpointercancel = (event) => {
      if (event.pointerId === this.#touch?.pointer) this.#touch = undefined;
    };
  }

  /** Whole numbers from -100 to 100. */
  stick() {
    const held = (/** @type {string[]} */ codes) =>
      Number(codes.some((code) => this.#held.has(code)));
    const keys = { x: held(KEYS.right) - held(KEYS.left), y: held(KEYS.down) - held(KEYS.up) };
    const { x, y } = this.#touch?.tilt ?? keys;
    return { x: Math.round(100 * x), y: Math.round(100 * y) };
  }

  takeDash() {
    const wanted = this.#wantsDash;
    this.#wantsDash = false;
    return wanted;
  }

  draw() {
    element("#dash").classList.toggle("cooling", ctx.view.runners[ctx.seat].cooldown_ticks > 0);
    if (!this.#touch) return;
    const { from, tilt } = this.#touch;
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    disc(from.x, from.y, STICK_RADIUS + 12, "#ffffff1c");
    disc(from.x + STICK_RADIUS * tilt.x, from.y + STICK_RADIUS * tilt.y, 24, "#ffffff70");
  }

  /** @param {KeyboardEvent} event */
  #press({ code, repeat }) {
    if (code === "Space" && !repeat) this.#wantsDash = true;
    this.#held.add(code);
  }
}

/** @param {number[]} walls */
function drawBoard(walls) {
  box(-12, -12, BOARD + 24, BOARD + 24, 30, "#3a3f80");
  box(0, 0, BOARD, BOARD, 20, "#1c1f42");
  for (const [row, bits] of walls.entries()) {
    for (let column = 0; column < walls.length; column++) {
      const [x, y] = [column * CELL, row * CELL];
      if (bits & (1 << column)) {
        box(x + 2, y + 2, CELL - 4, CELL - 4, 16, "#363b85");
        box(x + 2, y + 2, CELL - 4, CELL - 20, 16, "#565dc4");
      } else if ((row + column) % 2) {
        pen.fillStyle = "#21254d";
        pen.fillRect(x, y, CELL, CELL);
      }
    }
  }
}

/** @param {Pickup} pickup */
function drawPickup({ id, kind, at }) {
  const { colour, corners } = SHAPES[kind];
  const y = at.y + 5 * Math.sin(3 * seconds + id);
  if (kind !== "Gem") disc(at.x, y, 50 + 5 * Math.sin(6 * seconds), `${colour}30`);
  pen.beginPath();
  for (let i = 0; i < corners.length; i += 2) pen.lineTo(at.x + corners[i], y + corners[i + 1]);
  Object.assign(pen, { fillStyle: colour }).fill();
}

/** @type {(runner: Runner, seat: number) => void} */
function drawRunner({ at, facing, ...runner }, seat) {
  const colour = SEATS[seat % SEATS.length];
  const [aheadX, aheadY] = [facing.x / 100, facing.y / 100];
  pen.save();
  pen.translate(at.x, at.y);
  const trail = runner.dash_steps > 0 ? 34 : runner.boost_steps > 0 ? 13 : 0;
  for (let ghost = 1; trail && ghost <= 3; ghost++) {
    disc(-aheadX * trail * ghost, -aheadY * trail * ghost, RADIUS - 4 * ghost, `${colour}38`);
  }
  if (runner.shield_ticks > 0) disc(0, 0, RADIUS + 22, "#ffffff28");
  if (seat === ctx.seat && !ctx.spectating) {
    const charge = 1 - runner.cooldown_ticks / COOLDOWN_TICKS;
    ring(0, 0, RADIUS + 13, charge, charge < 1 ? COLOURS.quiet : COLOURS.text, 7);
  }
  if (runner.stun_ticks > 0) pen.rotate(14 * seconds);
  disc(0, 0, RADIUS + 4, COLOURS.ink);
  disc(0, 0, RADIUS, colour);
  for (const side of [-13, 13]) {
    disc(side + 10 * aheadX, 12 * aheadY - 4, 11, "#fff");
    disc(side + 14 * aheadX, 16 * aheadY - 4, 6, COLOURS.ink);
  }
  pen.restore();
}

/** @type {(at: Point, colour: string, text: string) => void} */
function spark(at, colour, text) {
  sparks.push({ at, colour, text, born: seconds });
}

function drawSparks() {
  sparks = sparks.filter(({ born }) => seconds - born < SPARK_SECONDS);
  for (const { at, colour, text, born } of sparks) {
    const age = (seconds - born) / SPARK_SECONDS;
    pen.globalAlpha = 1 - age;
    ring(at.x, at.y, 20 + 70 * Math.sqrt(age), 1, colour, 8);
    write(text, at.x, at.y - 60 - 60 * age, 64, colour);
  }
  pen.globalAlpha = 1;
}

/** @param {Field} field */
function drawHeader(field) {
  const left = ctx.result ? 0 : secondsLeft(field);
  const colour = field.playing && left <= 10 ? SEATS[1] : COLOURS.text;
  if (field.playing) write(String(left), BOARD / 2, -HEADER / 2 - 5, 104, colour);
  for (const [seat, { score }] of field.runners.slice(0, SEATS.length).entries()) {
    const x = [0, 325, 870, 1195][seat];
    const isOwn = seat === ctx.seat && !ctx.spectating;
    pen.globalAlpha = ["away", "left"].includes(ctx.players[seat].presence) ? 0.4 : 1;
    box(x, 10 - HEADER, 305, 150, 28, isOwn ? SEATS[seat] : "#21254d");
    write(ctx.players[seat].name, x + 152, 52 - HEADER, 42, isOwn ? COLOURS.ink : SEATS[seat], 275);
    write(String(score), x + 152, 117 - HEADER, 70, isOwn ? COLOURS.ink : COLOURS.text);
  }
  pen.globalAlpha = 1;
}

/** @param {Field} field */
function drawCountdown(field) {
  const isTouch = matchMedia("(any-pointer: coarse)").matches;
  const help = isTouch ? words.touchHelp : words.keyHelp;
  box(210, 440, BOARD - 420, 620, 50, "#0f1124");
  write(String(Math.max(secondsLeft(field), 1)), BOARD / 2, 620, 240, COLOURS.gold);
  write(words.goal, BOARD / 2, 810, 72, COLOURS.text);
  write(help, BOARD / 2, 905, 48, COLOURS.quiet, 1000);
  write(words.tip, BOARD / 2, 975, 48, COLOURS.quiet, 1000);
  const bounce = 10 * Math.sin(8 * seconds);
  if (ctx.spectating) return;
  write(words.you, own.x, own.y + (own.y < BOARD / 2 ? 105 : -100) + bounce, 60, COLOURS.text);
}

/** @type {(field: Field, ranks: number[]) => void} */
function drawStandings(field, ranks) {
  box(0, 0, BOARD, BOARD, 20, "#0f1124e0");
  write(verdict(), BOARD / 2, 250, 130, ranks[ctx.seat] === 1 ? COLOURS.gold : COLOURS.text);
  const seats = [...ranks.keys()].sort((a, b) => ranks[a] - ranks[b]);
  for (const [row, seat] of seats.entries()) {
    const [y, colour] = [490 + 165 * row, SEATS[seat % SEATS.length]];
    box(250, y - 70, 1000, 140, 36, seat === ctx.seat ? "#3a3f80" : "#21254d");
    disc(335, y, 46, colour);
    write(String(ranks[seat]), 335, y + 3, 58, COLOURS.ink);
    write(ctx.players[seat].name, BOARD / 2, y + 3, 60, colour, 660);
    write(String(field.runners[seat].score), 1160, y + 3, 68, COLOURS.text);
  }
}

function verdict() {
  const place = ctx.result?.ranks[ctx.seat] ?? 0;
  return words.places[place - 1] ?? words.over;
}

/** @param {Field} field */
function secondsLeft(field) {
  return Math.ceil(field.left_ms / 1000);
}

/** @param {string} selector */
function element(selector) {
  return /** @type {HTMLElement} */ (ctx.root.querySelector(selector));
}

/** @type {(text: string, x: number, y: number, size: number, colour: string, room?: number) => void} */
function write(text, x, y, size, colour, room = BOARD) {
  pen.font = `700 ${size}px system-ui, sans-serif`;
  Object.assign(pen, { textAlign: "center", textBaseline: "middle", fillStyle: colour });
  pen.fillText(text, x, y, room);
}

/** @type {(x: number, y: number, width: number, height: number, radius: number, colour: string) => void} */
function box(x, y, width, height, radius, fillStyle) {
  pen.beginPath();
  pen.roundRect(x, y, width, height, radius);
  Object.assign(pen, { fillStyle }).fill();
}

/** @type {(x: number, y: number, radius: number, colour: string) => void} */
function disc(x, y, radius, fillStyle) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  Object.assign(pen, { fillStyle }).fill();
}

/** @type {(x: number, y: number, radius: number, share: number, colour: string, width: number) => void} */
function ring(x, y, radius, share, strokeStyle, lineWidth) {
  pen.beginPath();
  pen.arc(x, y, radius, -Math.PI / 2, (2 * share - 0.5) * Math.PI);
  Object.assign(pen, { strokeStyle, lineWidth }).stroke();
}
