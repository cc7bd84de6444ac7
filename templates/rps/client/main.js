// Rock, paper, scissors, drawn on a canvas. Invisible buttons lie over the drawn ones, for the
// keyboard, the pointer and screen readers.

/** @import { Context, Hand } from "xworld/game" */

/** @typedef {{ x: number, y: number, width: number, height: number }} Box By its centre. */
/** @typedef {keyof typeof ENGLISH} Word */

/** @type {Hand[]} Each beats the one before it. */
const HANDS = ["Rock", "Paper", "Scissors"];
/** @type {Record<string, Hand | undefined>} */
const KEYS = { r: "Rock", p: "Paper", s: "Scissors", 1: "Rock", 2: "Paper", 3: "Scissors" };

/** `{0}` and `{1}` are filled in by `say`. */
const ENGLISH = {
  Rock: "Rock",
  Paper: "Paper",
  Scissors: "Scissors",
  RockWins: "Rock blunts scissors",
  PaperWins: "Paper wraps rock",
  ScissorsWins: "Scissors cut paper",
  round: "Round {0}",
  prompt: "Pick your hand. First to two wins.",
  yourMove: "{0} has picked. Your move!",
  chosen: "{0} it is",
  waiting: "Waiting for {0}…",
  roundWon: "Your round!",
  roundLost: "Their round",
  roundTied: "A tie",
  samePick: "You both picked {0}",
  noPick: "Nobody picked in time",
  tooLate: "{0} ran out of time",
  won: "You win!",
  lost: "You lose",
  drawn: "A draw",
  score: "{0} to {1}",
  forfeit: "{0} left",
  you: "You",
  picked: "Picked",
  away: "Disconnected",
  covered: "AI playing",
  left: "Left",
  rematch: "Rematch",
  playAgain: "Play again",
  lobby: "Lobby",
  room: "Back to room",
};
/** @type {typeof ENGLISH} */
const CHINESE = {
  Rock: "石头",
  Paper: "布",
  Scissors: "剪刀",
  RockWins: "石头砸剪刀",
  PaperWins: "布包石头",
  ScissorsWins: "剪刀剪布",
  round: "第 {0} 回合",
  prompt: "请出拳，先赢两回合者胜。",
  yourMove: "{0} 已出拳，轮到你了！",
  chosen: "就出{0}",
  waiting: "等待 {0}…",
  roundWon: "这回合你赢了！",
  roundLost: "这回合对方赢了",
  roundTied: "打平",
  samePick: "你们都出了{0}",
  noPick: "双方都没有及时出拳",
  tooLate: "{0} 超时了",
  won: "你赢了！",
  lost: "你输了",
  drawn: "平局",
  score: "{0} 比 {1}",
  forfeit: "{0} 已离开",
  you: "你",
  picked: "已出拳",
  away: "已掉线",
  covered: "AI 托管中",
  left: "已离开",
  rematch: "再来一局",
  playAgain: "重新匹配",
  lobby: "返回大厅",
  room: "返回房间",
};

const PICK_MS = 10_000;
const SHAKE_SECONDS = 0.8;

const COLOURS = {
  ink: "#12142b",
  card: "#2b2f63",
  text: "#f2f3ff",
  quiet: "#a3a8d4",
  gold: "#ffd166",
};
/** The player's own side, which is always the left, and the other. */
const SIDES = ["#5ee0c8", "#ff7a8a"];

/** The scene has these sizes in its own units, about the origin, and is scaled to fit. */
const TALL = { width: 390, height: 640, hands: -50, caption: 78, card: 140 };
const WIDE = { width: 760, height: 500, hands: -54, caption: 52, card: 120 };

/** The length and angle of four fingers, and then of the thumb. */
const POSES = {
  Rock: [30, 0, 34, 0, 32, 0, 26, 0, 36, 0.5],
  Paper: [66, -0.2, 76, -0.05, 70, 0.08, 54, 0.24, 44, -1.05],
  Scissors: [74, -0.3, 78, 0.14, 30, 0, 25, 0, 46, 0.85],
};

/** @type {Context} */
let ctx;
/** @type {CanvasRenderingContext2D} */
let pen;
/** @type {HTMLElement} What the canvas says, for screen readers. */
let announcer;
let layout = TALL;
let scale = 1;
/** Seconds since the round began, the reveal began or the match ended. */
let age = 0;
/** @type {Hand | null} The pick, from the moment that it is sent. */
let chosen = null;
/** @type {Record<string, HTMLButtonElement>} */
let buttons = {};
/** @type {Word[]} The buttons under the result. */
let choices = [];

/** @param {Context} context */
export function onEnter(context) {
  ctx = context;
  pen = /** @type {CanvasRenderingContext2D} */ (ctx.canvas.getContext("2d"));
  ctx.canvas.style.background = "radial-gradient(circle at 50% 42%, #30357a, #14162f 75%)";
  ctx.root.innerHTML = `<style>
    button { position: absolute; opacity: 0; cursor: pointer; touch-action: manipulation; }
    button:disabled { cursor: default; }
    p { position: absolute; clip-path: inset(50%); }
  </style><p role="status"></p>`;
  announcer = /** @type {HTMLElement} */ (ctx.root.lastElementChild);
  [buttons, choices] = [{}, []];
  for (const hand of HANDS) addButton(hand, () => pick(hand));
  addEventListener("keydown", onKey, { signal: ctx.signal });
  ctx.watch(
    ([game]) => [game.rounds.length, game.deadline_ms],
    () => {
      age = 0;
      chosen = ctx.view[0].picks[ctx.seat];
    },
  );
}

export function onEnd() {
  age = 0;
  for (const hand of HANDS) buttons[hand].remove();
  const actions = {
    rematch: ctx.rematch,
    playAgain: ctx.playAgain,
    lobby: ctx.exit,
    room: ctx.exit,
  };
  /** @type {(keyof typeof actions)[]} */
  const offered = ctx.hasRoom ? ["rematch", "room"] : ["rematch", "playAgain", "lobby"];
  for (const choice of offered) addButton(choice, actions[choice]);
  choices = offered;
  buttons.rematch.focus();
}

/** @param {number} dt */
export function onUpdate(dt) {
  age += dt;
  const { width, height } = ctx.canvas;
  const fit = (/** @type {typeof TALL} */ size) =>
    Math.min(width / size.width, height / size.height);
  layout = fit(TALL) > fit(WIDE) ? TALL : WIDE;
  scale = Math.min(fit(layout), 1.6 * devicePixelRatio);
  pen.reset();
  pen.setTransform(scale, 0, 0, scale, width / 2, height / 2);
  pen.lineCap = pen.lineJoin = "round";

  const scene = describe();
  if (scene.phase === "over" && scene.winner === 0) drawConfetti();
  for (const side of [0, 1]) {
    drawArm(side, scene);
    drawPlayer(side, scene);
  }
  const deadline = ctx.view[0].deadline_ms;
  if (deadline !== null && scene.phase !== "over") drawTimer(Number(deadline) - ctx.serverTime);
  const size = scene.phase === "over" ? 42 : 28;
  write(scene.headline, 0, layout.caption, size, SIDES[scene.winner] ?? COLOURS.text);
  write(scene.detail, 0, layout.caption + size / 2 + 18, 16, COLOURS.quiet);
  if (scene.phase === "over") drawChoices();
  else HANDS.forEach((hand, index) => void drawCard(hand, index));

  const words = `${scene.headline} ${scene.detail}`;
  if (announcer.textContent !== words) announcer.textContent = words;
  Object.assign(ctx.root.dataset, { phase: scene.phase, score: scene.wins.join("-") });
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const hand = KEYS[event.key.toLowerCase()];
  if (hand && !event.ctrlKey && !event.metaKey && !event.altKey) pick(hand);
}

function canPick() {
  return !chosen && !ctx.spectating && !ctx.result && ctx.view[0].deadline_ms !== null;
}

/** @param {Hand} hand */
async function pick(hand) {
  if (!canPick()) return;
  chosen = hand;
  if (!(await ctx.send(hand)).accepted) chosen = null;
}

/**
 * @template T
 * @param {readonly T[]} bySeat
 */
function bySide(bySeat) {
  return [bySeat[ctx.seat], bySeat[1 - ctx.seat]];
}

/** What to show, by side. `winner` is -1 if there is none. */
function describe() {
  const [game, picked] = ctx.view;
  const wins = bySide(game.wins);
  // These marks keep a right-to-left name from rearranging the sentence around it.
  const rival = `\u2068${bySide(ctx.players)[1].name}\u2069`;
  const last = bySide(game.rounds.at(-1) ?? [null, null]);
  const scene = { wins, winner: -1, hands: last, picked: [false, false], detail: "" };

  if (ctx.result) {
    const [own, other] = bySide(ctx.result.ranks);
    const winner = own === other ? -1 : Number(own > other);
    const headline = [say("won"), say("lost")][winner] ?? say("drawn");
    const detail = ctx.result.forfeited.length ? say("forfeit", rival) : say("score", ...wins);
    return { ...scene, phase: "over", winner, headline, detail };
  }
  if (game.deadline_ms !== null) {
    const ready = [chosen !== null, bySide(picked)[1]];
    const headline = chosen ? say("chosen", say(chosen)) : say("round", game.rounds.length + 1);
    const prompt = ready[1] ? say("yourMove", rival) : say("prompt");
    const detail = chosen ? say("waiting", rival) : prompt;
    return { ...scene, phase: "picking", hands: [chosen, null], picked: ready, headline, detail };
  }
  const winner = [0, 1].findIndex((side) => beats(last[side], last[1 - side]));
  if (age < SHAKE_SECONDS) {
    // The view has the point already, which would give the reveal away.
    if (winner >= 0) wins[winner] -= 1;
    const headline = `${say(HANDS[Math.floor((3 * age) / SHAKE_SECONDS)])}…`;
    return { ...scene, phase: "shaking", hands: [null, null], headline };
  }
  const [won, lost] = [last[winner], last[1 - winner]];
  const headline = [say("roundWon"), say("roundLost")][winner] ?? say("roundTied");
  let detail = last[0] ? say("samePick", say(last[0]).toLowerCase()) : say("noPick");
  if (won && lost) detail = say(`${won}Wins`);
  else if (won) detail = say("tooLate", winner ? say("you") : rival);
  return { ...scene, phase: "revealed", winner, headline, detail };
}

/** @type {(word: Word, ...facts: (string | number)[]) => string} */
function say(word, ...facts) {
  const words = ctx.language.startsWith("zh") ? CHINESE : ENGLISH;
  return words[word].replace(/\{(\d)\}/g, (_, index) => String(facts[index]));
}

/** @type {(own: Hand | null, other: Hand | null) => boolean} */
function beats(own, other) {
  return own !== null && (other === null || own === HANDS[(HANDS.indexOf(other) + 1) % 3]);
}

/** @type {(side: number, scene: ReturnType<typeof describe>) => void} */
function drawPlayer(side, { wins, picked }) {
  const { name, presence } = bySide(ctx.players)[side];
  const x = (side ? 1 : -1) * (layout === TALL ? 116 : 200);
  const y = 40 - layout.height / 2;
  write(name, x, y, 19, SIDES[side], layout === TALL ? 140 : 280);
  for (const point of [0, 1]) {
    disc(x - 13 + 26 * point, y + 28, 8, point < wins[side] ? SIDES[side] : "#ffffff22");
  }
  let note = picked[side] ? say("picked") : side || ctx.spectating ? "" : say("you");
  if (presence !== "present" && presence !== "ai") note = say(presence);
  write(note, x, y + 55, 14, picked[side] ? COLOURS.gold : COLOURS.quiet);
}

/** @param {number} leftMs */
function drawTimer(leftMs) {
  const y = 56 - layout.height / 2;
  const share = Math.min(Math.max(leftMs / PICK_MS, 0), 1);
  const colour = leftMs < 3000 ? SIDES[1] : COLOURS.gold;
  disc(0, y, 30, COLOURS.ink);
  pen.beginPath();
  pen.arc(0, y, 27, -Math.PI / 2, (2 * share - 0.5) * Math.PI);
  stroke(colour, 6);
  write(String(Math.ceil((share * PICK_MS) / 1000)), 0, y + 1, 24, colour);
}

/** @type {(side: number, scene: ReturnType<typeof describe>) => void} */
function drawArm(side, { phase, hands, winner }) {
  const opened = phase === "revealed" ? Math.min((age - SHAKE_SECONDS) / 0.12, 1) : 1;
  const pose = POSES[hands[side] ?? "Rock"].map((to, i) => mix(POSES.Rock[i], to, opened));
  const shake = Math.abs(Math.sin((3 * Math.PI * age) / SHAKE_SECONDS));
  const swing = phase === "shaking" ? -0.2 * shake : 0.012 * Math.sin(2.2 * age + 2 * side);
  const standing = winner < 0 ? 0 : winner === side ? opened : -opened;
  const [size, reach] = layout === TALL ? [1, 100] : [1.1, 125];

  pen.save();
  pen.scale(side ? -size : size, size);
  // The arm turns about an elbow that is far behind the hand.
  pen.translate(-reach / size - 240 + 8 * standing, layout.hands / size);
  pen.rotate(swing);
  pen.translate(240, 0);
  if (standing > 0) disc(14, 0, 74 * standing, `${SIDES[side]}2e`);
  pen.beginPath();
  pen.roundRect(-3000, -31, 2945, 62, 4);
  fill(SIDES[side]);
  stroke(COLOURS.ink, 4);
  drawHand(pose, standing < 0 ? "#aeb2d6" : "#fffaf0");
  pen.restore();
}

/** @type {(pose: number[], glove: string) => void} It points right, from the origin. */
function drawHand(pose, glove) {
  /** @type {(index: number, x: number, y: number) => void} */
  const finger = (index, x, y) => {
    const [length, angle] = pose.slice(2 * index);
    pen.beginPath();
    pen.moveTo(x, y);
    pen.lineTo(x + length * Math.cos(angle), y + length * Math.sin(angle));
    stroke(COLOURS.ink, 25);
    stroke(glove, 17);
  };
  const palm = () => {
    pen.beginPath();
    pen.roundRect(-50, -39, 62, 78, [32, 4, 4, 32]);
  };
  palm();
  stroke(COLOURS.ink, 8);
  for (const index of [3, 2, 1, 0]) finger(index, 4, 20.4 * index - 30.6);
  palm();
  fill(glove);
  finger(4, -18, -23);
  disc(-20, -19, 17, glove);
  pen.beginPath();
  pen.roundRect(-62, -36, 18, 72, 9);
  fill(glove);
  stroke(COLOURS.ink, 4);
}

/** @type {(hand: Hand, index: number) => void} */
function drawCard(hand, index) {
  const [width, height] = [layout === TALL ? 114 : 150, layout.card];
  const [x, y] = [(index - 1) * (width + 10), layout.height / 2 - height / 2 - 22];
  const isChosen = hand === chosen;
  buttons[hand].disabled = !canPick();
  pen.save();
  drawButton(hand, { x, y, width, height }, isChosen ? SIDES[0] : COLOURS.card);
  write(say(hand), 0, height / 2 - 19, 17, isChosen ? COLOURS.ink : COLOURS.text);
  if (layout === WIDE && canPick())
    write(hand[0], 17 - width / 2, 18 - height / 2, 13, COLOURS.quiet);
  pen.translate(0, -7);
  pen.scale(height / 270, height / 270);
  pen.rotate(-Math.PI / 2);
  drawHand(POSES[hand], "#fffaf0");
  pen.restore();
  if (canPick() || isChosen) return;
  pen.beginPath();
  pen.roundRect(x - width / 2, y - height / 2, width, height, 18);
  fill("#14162fa0");
}

function drawChoices() {
  const pitch = Math.min(180, (layout.width - 12) / choices.length);
  choices.forEach((choice, index) => {
    const x = pitch * (index - (choices.length - 1) / 2);
    const box = { x, y: layout.caption + 116, width: pitch - 10, height: 60 };
    pen.save();
    drawButton(choice, box, index ? COLOURS.card : SIDES[0]);
    write(say(choice), 0, 1, 18, index ? COLOURS.text : COLOURS.ink, pitch - 24);
    pen.restore();
  });
}

function drawConfetti() {
  const [width, height] = [ctx.canvas.width / scale, ctx.canvas.height / scale];
  for (let piece = 0; piece < 70; piece++) {
    const [across, pace] = [(piece * 0.618) % 1, Math.sin(piece * piece) ** 2];
    pen.save();
    pen.translate(width * (across - 0.5), age * (150 + 170 * pace) - height / 2 - 6 * piece);
    pen.rotate(piece + 4 * age);
    pen.fillStyle = [...SIDES, COLOURS.gold][piece % 3];
    pen.fillRect(-5, -3, 10, 6);
    pen.restore();
  }
}

/** @type {(label: Word, onclick: () => void) => void} */
function addButton(label, onclick) {
  buttons[label] = ctx.root.appendChild(document.createElement("button"));
  Object.assign(buttons[label], { textContent: say(label), onclick });
}

/** @type {(label: Word, box: Box, colour: string) => void} Leaves the origin at its centre. */
function drawButton(label, { x, y, width, height }, colour) {
  const pixels = (/** @type {number} */ units) => `${(units * scale) / devicePixelRatio}px`;
  Object.assign(buttons[label].style, {
    left: `calc(50% + ${pixels(x - width / 2)})`,
    top: `calc(50% + ${pixels(y - height / 2)})`,
    width: pixels(width),
    height: pixels(height),
  });
  const isLit = buttons[label].matches(":enabled:is(:hover, :focus-visible)");
  pen.translate(x, y);
  pen.beginPath();
  pen.roundRect(-width / 2, -height / 2, width, height, 18);
  fill(colour);
  if (isLit) stroke(COLOURS.text, 2.5);
}

/** @type {(text: string, x: number, y: number, size: number, colour: string, room?: number) => void} */
function write(text, x, y, size, colour, room = layout.width - 20) {
  pen.font = `${size > 16 ? 700 : 500} ${size}px system-ui, sans-serif`;
  pen.textAlign = "center";
  pen.textBaseline = "middle";
  pen.fillStyle = colour;
  pen.fillText(text, x, y, room);
}

/** @type {(x: number, y: number, radius: number, colour: string) => void} */
function disc(x, y, radius, colour) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  fill(colour);
}

/** @param {string} fillStyle */
function fill(fillStyle) {
  Object.assign(pen, { fillStyle }).fill();
}

/** @type {(strokeStyle: string, lineWidth: number) => void} */
function stroke(strokeStyle, lineWidth) {
  Object.assign(pen, { strokeStyle, lineWidth }).stroke();
}

/** @type {(from: number, to: number, share: number) => number} */
function mix(from, to, share) {
  return from + (to - from) * share;
}
