// A TCP proxy on loopback. It gives a page one address across a server's restarts, and can count,
// delay or cut what passes through it.

import { once } from "node:events";
import net from "node:net";

export class TcpProxy {
  /** The server's port. */
  target = 0;
  roundTripMs = 0;
  /** What the server has sent. Anything past `mostBytesDown` is lost. */
  bytesDown = 0;
  mostBytesDown = Infinity;

  #isCut = false;
  #sockets = new Set();
  #listener = net.createServer({ noDelay: true }, (client) => this.#accept(client));

  /** Gives the port to connect to. */
  async listen() {
    await once(this.#listener.listen(0, "127.0.0.1"), "listening");
    return this.#listener.address().port;
  }

  /** Drops every connection, and turns new ones away until `mend`. */
  cut() {
    this.#isCut = true;
    for (const socket of this.#sockets) socket.destroy();
  }

  mend() {
    this.#isCut = false;
  }

  close() {
    this.cut();
    this.#listener.close();
  }

  #accept(client) {
    if (this.#isCut) return client.destroy();
    const server = net.connect({ port: this.target, host: "127.0.0.1", noDelay: true });
    this.#forward(client, server, () => true);
    this.#forward(server, client, (bytes) => {
      this.bytesDown += bytes.length;
      return this.bytesDown <= this.mostBytesDown;
    });
  }

  #forward(from, to, passes) {
    // Timers of equal length fire in the order that they were set.
    const later = (action) => setTimeout(action, this.roundTripMs / 2);
    this.#sockets.add(from);
    from.on("data", (bytes) => passes(bytes) && later(() => to.write(bytes)));
    from.on("error", () => from.destroy());
    from.on("close", () => {
      this.#sockets.delete(from);
      later(() => to.end());
    });
  }
}
