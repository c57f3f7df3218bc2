// An airing beside its example, with the place marked where they differ.

import { address } from "./api.js";
import { openDialog } from "./dialogs.js";
import { fill, h, icon } from "./dom.js";
import { filterPicture, previews } from "./examples.js";
import { dateTime, duration } from "./format.js";
import { watch } from "./viewer.js";
import { button } from "./widgets.js";

export function compare(event) {
  const { difference: place, filter } = event;
  const aired = address(`api/events/${event.id}/picture`, { view: "difference" });
  const content = (dialog) =>
    h(
      "div.stack",
      null,
      h("p", null, `${event.channel}, ${dateTime(event.start)}`),
      place &&
        h(
          "div.pair.compared",
          null,
          marked(filterPicture(filter, { at_s: place.example_s }), "The example", place),
          marked(aired, `What aired, ${duration(place.airing_s)} in`, place),
        ),
      event.differs.includes("sound") && h("p", null, "The sound is not the example's."),
      !place && previews({ name: filter, kind: "clip" }, dialog.signal),
      event.recording_id &&
        h(
          "div",
          null,
          button("Play the airing", () => watch(event.recording_id, event), { symbol: "play" }),
        ),
    );
  openDialog(`How this differs from ${filter}`, content, { wide: true });
}

function marked(source, caption, { left, top, right, bottom }) {
  const inset = [top, 1 - right, 1 - bottom, left].map((share) => `${100 * share}%`).join(" ");
  const frame = h("span.marked");
  const onerror = () => fill(frame, h("span.picture", null, icon("picture"), "It was not kept."));
  fill(frame, h("img", { src: source, alt: caption, onerror }), h("i", { style: { inset } }));
  return h("figure", null, frame, h("figcaption.muted", null, caption));
}
