// Showing and playing examples: those of saved filters, and those that wait to become one.

import { address, live, named } from "./api.js";
import { fill, h } from "./dom.js";
import { duration, number } from "./format.js";
import { follow } from "./live.js";
import { player } from "./player.js";
import { button, picture } from "./widgets.js";

const NOUNS = { image: "picture", clip: "clip", sound: "sound" };

// A name may get another example, and a browser never asks twice for a picture that it shows.
let version = Date.now();
for (const topic of ["filter", "connection"]) live.addEventListener(topic, () => version++);

export function followExamples(signal) {
  const renew = async () => {
    for (const image of document.querySelectorAll("img[src^='api/filter-pictures/']")) {
      const source = image.getAttribute("src").replace(/version=\d+$/, `version=${version}`);
      if (source !== image.getAttribute("src")) image.src = source;
    }
  };
  follow(renew, { topics: ["filter"], signal });
}

export const filterPicture = (name, query) =>
  address(named("filter-pictures", name), { ...query, version });

/** `example` is a filter, or what an upload gave. `signal` stops the playing. */
export function previews(example, signal) {
  const { id, name, kind, duration_s: seconds, kept_s: kept } = example;
  const path = id ? `api/examples/${id}` : named("filter-examples", name);
  const source = (view) =>
    id ? address(`${path}/picture`, { view }) : filterPicture(name, { view });
  const figure = (view, caption) =>
    h("figure", null, picture(source(view), caption), h("figcaption.muted", null, caption));
  const screen = h(
    "div",
    null,
    h(
      "div.pair",
      null,
      figure("whole", `The ${NOUNS[kind]}${seconds ? `, ${duration(seconds)}` : ""}`),
      kind !== "sound" && figure("analysed", "As it is analysed"),
    ),
  );
  let playing = new AbortController();
  const play = () => {
    playing.abort();
    playing = new AbortController();
    const shown = player(source("whole"), AbortSignal.any([signal, playing.signal]));
    fill(screen, shown).firstChild.play(path, kept?.[0] ?? 0);
  };
  const [from, to] = (kept ?? []).map((time) => number(time, 1));
  return h(
    "div.stack",
    null,
    screen,
    kind !== "image" &&
      h(
        "div.row",
        null,
        button("Play", play, { symbol: "play" }),
        kept && h("small", null, `Kept: ${from} s to ${to} s of the file.`),
        kind === "clip" && example.has_sound === false && h("small", null, "It has no sound."),
      ),
  );
}
