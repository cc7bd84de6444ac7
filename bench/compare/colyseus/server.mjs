// The workloads of bench/games as Colyseus rooms: `node server.mjs PORT`, or `bun`.
// Written to be cheap: raw-byte inputs, fixed-width fields, and one timer a room at most.
import { Room, Server } from "@colyseus/core";
import { schema, t } from "@colyseus/schema";
import { WebSocketTransport } from "@colyseus/ws-transport";

const Runner = schema({ x: t.float32(), y: t.float32(), score: t.uint16(), mark: t.uint16() }, "Runner");
const Entity = schema({ id: t.uint16(), x: t.float32(), y: t.float32(), health: t.uint8() }, "Entity");
const World = schema({ runners: t.map(Runner), entities: t.array(Entity) }, "World");
const Board = schema({ first: t.uint16(), second: t.uint16(), moves: t.uint16(), cells: t.array("uint8") }, "Board");

const DX = [1, 0.7, 0, -0.7, -1, -0.7, 0, 0.7];
const DY = [0, 0.7, 1, 0.7, 0, -0.7, -1, -0.7];

/** @param {number} at */
const wrap = (at) => (at < 0 ? at + 1000 : at >= 1000 ? at - 1000 : at);

/**
 * @param {{x: number, y: number}} thing
 * @param {number} direction
 */
function move(thing, direction) {
  thing.x = wrap(thing.x + DX[direction] * 5);
  thing.y = wrap(thing.y + DY[direction] * 5);
}

class Arena extends Room {
  maxClients = 4;
  ticks = 0;

  onCreate() {
    this.state = new World();
    this.onMessageBytes(0, ({ userData: seat }, bytes) => {
      seat.direction = bytes[0] & 7;
      seat.runner.mark = bytes[1] | (bytes[2] << 8);
    });
    this.setSimulationInterval(() => {
      this.step();
      this.broadcastPatch();
    }, 50);
    // Exactly one patch a tick.
    this.patchRate = null;
  }

  /** @param {import("@colyseus/core").Client} client */
  onJoin(client) {
    const runner = new Runner({ x: 500, y: 500, score: 0, mark: 0 });
    client.userData = { runner, direction: 0 };
    this.state.runners.set(client.sessionId, runner);
  }

  step() {
    const scores = ++this.ticks % 20 === 0;
    for (const { userData: seat } of this.clients) {
      if (!seat) continue;
      move(seat.runner, seat.direction);
      if (scores) seat.runner.score++;
    }
  }
}

class Swarm extends Arena {
  maxClients = 8;
  // A plain array, because indexing the schema's own goes through a proxy.
  entities = Array.from({ length: 200 }, (_, id) => new Entity({ id, x: id * 4.93, y: ((id * 37) % 200) * 4.97, health: 100 }));

  onCreate() {
    super.onCreate();
    this.state.entities.push(...this.entities);
  }

  step() {
    super.step();
    for (let id = 0; id < 200; id++) {
      if ((id * 7 + this.ticks) % 10 < 5) move(this.entities[id], (id % 4) * 2 + 1);
    }
  }
}

class Turns extends Room {
  maxClients = 2;

  onCreate() {
    this.state = new Board({ first: 0, second: 0, moves: 0 });
    this.state.cells.push(...new Array(64).fill(0));
    this.onMessageBytes(0, ({ userData: seat }, bytes) => {
      this.state.cells[bytes[0] & 63] = seat + 1;
      this.state[seat === 0 ? "first" : "second"] = bytes[1] | (bytes[2] << 8);
      this.state.moves++;
      this.broadcastPatch();
    });
    // With no patch rate and no simulation, Colyseus would tick the room's clock 60 times a second.
    this.setSimulationInterval(() => {}, 3_600_000);
    this.patchRate = null;
  }

  /** @param {import("@colyseus/core").Client} client */
  onJoin(client) {
    client.userData = this.clients.length - 1;
  }
}

const server = new Server({ transport: new WebSocketTransport(), greet: false, gracefullyShutdown: false });
server.define("arena", Arena);
server.define("swarm", Swarm);
server.define("turns", Turns);
await server.listen(Number(process.argv[2]), "127.0.0.1");
