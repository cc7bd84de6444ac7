/** What a game's presentation module, `client/main.js`, is given and what it exports. */
declare module "xworld" {
  /** The module's exports. Only `onEnter` is required. */
  export interface Presentation<
    View = unknown,
    Input = unknown,
    Event = unknown,
    Tables = AnyTables,
  > {
    /** A match has begun, or the page has rejoined one. The other hooks wait for its promise. */
    onEnter(ctx: Context<View, Input, Event, Tables>): void | Promise<void>;
    /** Runs once after `onEnter`, and then whenever `ctx.view` is replaced. */
    onView?(view: View): void;
    /** A `Game`'s event, or a `ServerRoom`'s `Message`. */
    onMessage?(event: Event): void;
    onPresence?(seat: number, presence: Presence): void;
    /** Someone has joined late. `ctx.players` has them already. */
    onJoin?(seat: number): void;
    /** Runs before each frame is painted. `dt` is in seconds, and at most 0.25. */
    onUpdate?(dt: number): void;
    /** The match has a result. Without this hook, the lobby shows it. */
    onEnd?(result: Result): void;
    /** The last call, before everything in the context is freed. */
    onExit?(): void;
  }

  /** One player's side of a match. It needs no DOM. */
  export interface Match<View = unknown, Input = unknown, Event = unknown, Tables = AnyTables> {
    readonly matchId: string;
    /** The id of the mode, which is `"default"` in a game that names none. */
    readonly mode: string;
    /** The player's own seat, from 0. For a spectator it is 0, the side to draw the match from. */
    readonly seat: number;
    /** A spectator has the view of no seat, and cannot send. */
    readonly spectating: boolean;
    /** Everyone, by seat. It grows when someone joins late. */
    readonly players: readonly Player[];
    /** The newest view, with the player's own inputs predicted. Do not change it. */
    readonly view: View;
    /** The room's clock in milliseconds: the best guess at `ctx.now_ms()` on the server. */
    readonly serverTime: number;
    /** In milliseconds. */
    readonly roundTrip: number;
    /** False while reconnecting. Inputs are then kept, and sent afterwards. */
    readonly connected: boolean;
    /** Null until the match is over. */
    readonly result: Result | null;

    /** Sends a `Game`'s input. The promise never rejects. */
    send(input: Input): Promise<Receipt<Event>>;
    /** Sends a `ServerRoom`'s message. The promise never rejects. */
    send(opcode: number, bytes: Uint8Array): Promise<Receipt<Event>>;

    /** A table's rows, in the sheet's order. Do not change them. Throws if players do not get it. */
    table<Name extends keyof Tables & string>(name: Name): Tables[Name];

    /**
     * A value between the two server views that are due on screen. Numbers are blended, in arrays
     * and objects too; anything else comes from the later view.
     */
    smooth<T>(select: (view: View) => T): T;
    /** Calls `listener` now, and whenever the selected value changes. Gives a way to stop. */
    watch<T>(
      select: (view: View) => T,
      listener: (value: T, previous: T | undefined) => void,
    ): () => void;
    /** Reports the items that a list or a map has now, and those that come and go later. */
    watchItems<T>(
      select: (view: View) => readonly T[] | Record<string, T>,
      listener: ItemListener<T>,
    ): () => void;
  }

  /** A match, and the part of the page that shows it. */
  export interface Context<View = unknown, Input = unknown, Event = unknown, Tables = AnyTables>
    extends Match<View, Input, Event, Tables> {
    /** Fills the game's part of the page. Styles neither enter nor leave it. */
    readonly root: HTMLElement;
    /** Lies behind `root`, and has its size in device pixels at each `onUpdate`. */
    readonly canvas: HTMLCanvasElement;
    /** Aborts on exit. Pass it to `addEventListener` for anything outside `root`. */
    readonly signal: AbortSignal;
    /** The lobby's language, as a BCP 47 tag: `"en"` or `"zh-Hans"`. */
    readonly language: string;
    /** Whether the player has a waiting room to go back to. */
    readonly hasRoom: boolean;
    /** A verified file, by its path under `client/`. Throws if the release has none. */
    asset(path: string): Asset;
    /** Returns to the waiting room or the lobby, giving up the seat if the match is still running. */
    exit(): void;
    /** As `exit`, and then queues for the same game and mode, unless `hasRoom`. */
    playAgain(): void;
    /** Exits, and offers these players a rematch or accepts theirs. It needs a `result`. */
    rematch(): void;
  }

  export type AnyTables = Record<string, readonly unknown[]>;

  export interface Player {
    /** The player's own text: never treat it as markup. */
    readonly name: string;
    /** From 0, or null if the mode has no teams. */
    readonly team: number | null;
    readonly presence: Presence;
  }

  /** `away` has a seat held; `covered` has the AI playing until they return. */
  export type Presence = "present" | "away" | "covered" | "left" | "ai";

  export interface Message {
    opcode: number;
    bytes: Uint8Array;
  }

  /** `refused` comes from the rules or the match's end; the other two never left this machine. */
  export type Receipt<Event = unknown> =
    | { accepted: true; reply: Event | null }
    | { accepted: false; code: "refused" | "malformed" | "unsent"; reason: string };

  export interface Result {
    /** Each seat's place, from 1. */
    ranks: number[];
    /** The seats whose players left. */
    forfeited: number[];
    /** What the rules passed to `Outcome::with_details`, or null. */
    details: unknown;
  }

  export interface ItemListener<T> {
    /** What tells a list's items apart; by default, their whole content. A map has its keys. */
    key?(item: T): string | number | bigint;
    added?(item: T, key: string): void;
    changed?(item: T, key: string): void;
    removed?(item: T, key: string): void;
  }

  export interface Asset {
    readonly bytes: Uint8Array;
    /** For `src`, `url()` or `fetch`, until exit. */
    readonly url: string;
  }
}
