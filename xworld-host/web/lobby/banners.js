// What lies over any screen: that the connection is down and why, and an offer of a rematch.

/** @import { Client } from "../client/client.js" */

import { find, nameOf, redraw, write } from "./dom.js";
import { languageChanges, phrase, say, sayError } from "./language.js";
import { showError } from "./notice.js";

/** @param {Client} client */
export function showBanners(client) {
  const draw = () => {
    const { reconnecting, offers } = client;
    // An expired token is being renewed, or is about to be reported.
    const hasReason = reconnecting?.code && reconnecting.code !== "token-expired";
    const words = [hasReason && sayError(reconnecting), reconnecting && say("reconnecting")];
    write("#reconnecting", words.filter(Boolean).join(" "));

    const name = offers.current?.name;
    find("#rematch").hidden = name === undefined;
    redraw(find("#rematch p"), name, () =>
      name === undefined ? [] : phrase("rematchOffer", { name: nameOf(name) }),
    );
  };
  client.states.listen(draw);
  client.offers.changes.listen(draw);
  languageChanges.listen(draw);
  find("#accept").onclick = () => client.rematch().catch(showError);
  find("#decline").onclick = () => client.declineRematch();
}
