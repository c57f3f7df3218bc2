// The dialog in which a recording is watched, and the actions on one.

import { get, send } from "./api.js";
import { confirm, confirmDelete, openDialog } from "./dialogs.js";
import { fill, h, icon, showList, showOne } from "./dom.js";
import { takeFromRecording } from "./forms/take.js";
import { bytes, dateTime, duration, secondsBetween, time } from "./format.js";
import { player } from "./player.js";
import { button } from "./widgets.js";

const LEAD_S = 1;
const SEAM_S = 2;

export const resumed = ({ gap_s: gapS }) => gapS > SEAM_S && `resumed after ${duration(gapS)}`;

/** Plays from the start, or from just before `event`, and on into the files that continue it. */
export function watch(firstId, event) {
  let id = firstId;
  const path = () => `api/recordings/${id}`;
  const [screen, jumps, actions] = [h("div"), h("div.row.jumps"), h("span")];
  const take = () => {
    video.pause();
    takeFromRecording(id, video.currentTime, video.readyState > 0 && !video.videoWidth);
  };
  const makeFilter = button("Make a filter from here", take, { symbol: "filters" });
  const dialog = openDialog(
    "Recording",
    () => h("div.stack", null, screen, jumps, h("div.spread", null, makeFilter, actions)),
    { wide: true },
  );
  const poster = event ? `api/events/${event.id}/picture` : `${path()}/picture`;
  const shown = fill(screen, player(poster, dialog.signal)).firstChild;
  const video = shown.querySelector("video");

  const jump = ({ filter, start, recording_offset_s: offsetS }) => {
    const isThere = () => offsetS < video.duration; // the file may have grown since it was opened
    const go = () => (isThere() ? (video.currentTime = offsetS) : shown.play(path(), offsetS));
    return button(`${filter}, ${time(start)}`, go, { symbol: "play" });
  };
  const load = async (signal) => {
    const [recording, events] = await Promise.all([get(path(), {}, signal), eventsIn(id, signal)]);
    const title = [recording.channel, dateTime(recording.start), resumed(recording)];
    dialog.rename(title.filter(Boolean).join(", "));
    const key = ({ id, filter, recording_offset_s }) => `${id} ${filter} ${recording_offset_s}`;
    showList(jumps, events, { key, build: jump });
    showOne(actions, recording, () => recordingActions(recording, () => dialog.close()));
  };
  const reload = dialog.keepCurrent(load, ["recording", "event"]);

  shown.play(path(), event ? event.recording_offset_s - LEAD_S : 0);
  shown.onfinish = async (read) => {
    const recording = await read(path());
    if (!recording.continued_by) return;
    const following = await read(`api/recordings/${recording.continued_by}`);
    id = following.id;
    shown.play(path(), secondsBetween(following.start, recording.end));
    reload();
  };
}

/** All of them, oldest first. */
async function eventsIn(recording, signal) {
  const events = [];
  let before;
  do {
    const { items, next } = await get("api/events", { recording, before, limit: 1000 }, signal);
    events.push(...items);
    before = next;
  } while (before);
  return events.reverse();
}

export function recordingActions(recording, onDeleted) {
  const path = `api/recordings/${recording.id}`;
  const setPin = async (pinned) => {
    await send("PATCH", path, { pinned });
    pin.ariaPressed = String(pinned);
  };
  const togglePin = async () => {
    if (pin.ariaPressed !== "true") return setPin(true);
    const { limit } = await get(path);
    if (!limit) return setPin(false);
    const consequence = {
      max_age: "It is older than the limit on age, so it will be deleted within seconds.",
      max_size: "Under the limit on size, the oldest go first: it may be deleted within seconds.",
    };
    confirm("Unpin this recording?", consequence[limit], "Unpin", () => setPin(false));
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
  const stop = () =>
    confirm("Stop this recording?", "What it has so far is kept.", "Stop", () =>
      send("POST", `${path}/stop`),
    );
  const label = `Download (${bytes(recording.size_bytes)})`;
  const download = { href: `${path}/download`, download: "", title: label, "aria-label": label };
  return h(
    "span.actions",
    null,
    h("a.button.bare", download, icon("download")),
    pin,
    recording.open
      ? button("Stop", stop)
      : button("Delete", remove, { symbol: "remove", bare: true }),
  );
}
