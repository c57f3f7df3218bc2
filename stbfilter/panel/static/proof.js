// The dialog in which an event's proof clip is downloaded or shared.

import { send } from "./api.js";
import { openDialog } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { download } from "./download.js";
import { fullDateTime } from "./format.js";
import { button, field, select, toast } from "./widgets.js";

const DAY_S = 86400;
const LIVES = { 1: "A day", 7: "A week", 30: "30 days", 365: "A year" };

export const proofButton = (eventId) => button("Proof", () => prove(eventId), { symbol: "link" });

function prove(eventId) {
  const path = `api/events/${eventId}`;
  const [days, made] = [select(LIVES, { value: "30" }), h("div.stack")];
  const shown = (label, address, hint) => {
    const input = h("input", { readOnly: true, value: new URL(address, document.baseURI).href });
    input.onfocus = () => input.select();
    return field(label, input, hint);
  };
  const save = () => download(`airing-${eventId}.mp4`, `${path}/proof`);
  const share = async () => {
    const link = await send("POST", `${path}/links`, { life_s: days.value * DAY_S });
    const hint = `Anyone who has it can watch until ${fullDateTime(link.expires)}.`;
    fill(made, shown("Clip", link.clip, hint), shown("Picture", link.picture));
    made.querySelector("input").focus();
  };
  const revoke = async () => {
    await send("DELETE", `${path}/links`);
    fill(made);
    toast("No link made so far opens this event.");
  };
  openDialog("Proof of this airing", () =>
    h(
      "div.stack",
      null,
      h("p", null, "The clip shows this airing alone, with its channel and time."),
      h("p", null, button("Download the clip", save, { symbol: "download" })),
      field("A link lasts", days, "It opens the clip and its picture with no login."),
      h(
        "div.row",
        null,
        button("Make a link", share, { kind: "primary" }),
        button("Revoke all its links", revoke),
      ),
      made,
    ),
  );
}
