// The shapes of what the server's lobby says. `lobby.rs` in the SDK describes each field.

/**
 * @typedef {object} Game
 * @property {string} gameId
 * @property {number} version
 * @property {string} title
 * @property {string} description
 * @property {number} playerCount
 * @property {number} tickRateHz
 * @property {number | null} aiFallbackSeconds
 * @property {boolean} hasAi
 * @property {Mode[]} modes At least one. The first is the default.
 * @property {{ id: string, title: string, choices: Choice[], default: Choice }[]} options
 * @property {string | null} icon
 */

/**
 * @typedef {{ id: string, title: string, playerCount: number, minPlayers: number, teams: number,
 *   rated: boolean }} Mode
 * @typedef {number | string | boolean} Choice
 */

/**
 * @typedef {object} WaitingRoom
 * @property {string} code
 * @property {string} game
 * @property {number} version
 * @property {string} mode
 * @property {Record<string, Choice>} options
 * @property {number} minPlayers
 * @property {number} teams How many teams share the seats, in equal runs, or 0.
 * @property {(Member | null)[]} seats
 * @property {number} owner A member's id.
 * @property {number} you A member's id.
 * @property {"waiting" | "queued" | "playing"} phase
 * @property {boolean} isRematch Whether it starts by itself once everyone is ready.
 */

/**
 * @typedef {object} Member
 * @property {number} id
 * @property {string} name Their own text: never treat it as markup.
 * @property {"present" | "away" | "playing" | "invited" | "ai"} status
 * @property {boolean} ready
 */

/**
 * @typedef {{ matchId: string, name: string }} RematchOffer
 * @typedef {{ room?: WaitingRoom, removed?: { code: string, reason: string },
 *   rematch?: RematchOffer }} News It has one of these, or a kind that a later server added.
 */

/**
 * @typedef {{ entries: Standing[], own: Standing | null, players: number, next: string | null }}
 *   Leaderboard
 * @typedef {{ rank: number, name: string, rating: number, matches: number, isYou: boolean }}
 *   Standing
 */

/**
 * @typedef {{ matches: PastMatch[], next: string | null }} History
 * @typedef {{ matchId: string, gameId: string, mode: string, endedAtMs: number, seat: number,
 *   players: PastPlayer[], details: unknown, aborted: string | null }} PastMatch
 * @typedef {{ name: string, ai: boolean, team: number | null, rank: number | null,
 *   forfeited: boolean, rating: { before: number, after: number } | null }} PastPlayer
 */

export {};
