// A socket to `xworld dev` that brings its news and takes orders, and comes back after a restart.

const RETRY_MS = 500;

export const server = new URL(".", location.href).href;

/** @param {string} path */
export function socketUrl(path) {
  return server.replace(/^http/, "ws") + path;
}

/**
 * @template News
 * @param {"status" | "cue"} path
 * @param {(news: News | undefined) => void} onNews Gets nothing when the socket is lost.
 * @returns {(order: object) => void} Sends an `Order` of `status.rs`.
 */
export function openChannel(path, onNews) {
  /** @type {WebSocket} */
  let socket;
  const open = () => {
    socket = new WebSocket(socketUrl(path));
    socket.onmessage = (event) => onNews(JSON.parse(event.data));
    socket.onclose = () => {
      onNews(undefined);
      setTimeout(open, RETRY_MS);
    };
  };
  open();
  return (order) => {
    if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(order));
  };
}
