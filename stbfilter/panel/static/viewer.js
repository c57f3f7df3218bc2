// The dialog in which a recording is watched, and the actions on one.

import { get, send } from "./api.js";
import { confirmDelete, openDialog } from "./dialogs.js";
import { h, icon } from "./dom.js";
import { takeFromRecording } from "./forms/filter.js";
import { bytes, dateTime, time } from "./format.js";
import { player } from "./player.js";
import { button } from "./widgets.js";

const LEAD_S = 1;

/** Plays from the start, or from just before `event`. */
export async function watch(recordingId, event) {
  const path = `api/recordings/${recordingId}`;
  const [recording, events] = await Promise.all([
    get(path),
    get("api/events", { recording: recordingId, limit: 30 }),
  ]);
  const content = (dialog) => {
    const poster = event ? `api/events/${event.id}/picture` : `${path}/picture`;
    const screen = player(
      recordingId,
      event ? event.recording_offset_s - LEAD_S : 0,
      poster,
      dialog.signal,
    );
    const video = screen.querySelector("video");
    const jump = ({ filter, start, recording_offset_s: offsetS }) =>
      button(`${filter}, ${time(start)}`, () => (video.currentTime = offsetS), { symbol: "play" });
    const take = () => {
      video.pause();
      takeFromRecording(recordingId, video.currentTime);
    };
    return h(
      "div.stack",
      null,
      screen,
      h("div.row.jumps", null, events.items.reverse().map(jump)),
      h(
        "div.spread",
        null,
        button("Make a filter from here", take, { symbol: "filters" }),
        recordingActions(recording, () => dialog.close()),
      ),
    );
  };
  openDialog(`${recording.channel}, ${dateTime(recording.start)}`, content, { wide: true });
}

export function recordingActions(recording, onDeleted) {
  const path = `api/recordings/${recording.id}`;
  const togglePin = async () => {
    const { pinned } = await send("PATCH", path, { pinned: pin.ariaPressed !== "true" });
    pin.ariaPressed = String(pinned);
  };
  const pin = button("Pin: keep past any limit", togglePin, { symbol: "pin", bare: true });
  pin.ariaPressed = String(recording.pinned);
  const remove = () =>
    confirmDelete(
      "Delete this recording?",
      "The video goes for good. Its events stay.",
      async () => {
        await send("DELETE", path);
        onDeleted?.();
      },
    );
  const label = `Download (${bytes(recording.size_bytes)})`;
  const download = { href: `${path}/download`, download: "", title: label, "aria-label": label };
  return h(
    "span.actions",
    null,
    h("a.button.bare", download, icon("download")),
    pin,
    !recording.open && button("Delete", remove, { symbol: "remove", bare: true }),
  );
}
