// The fields that make a filter record a programme once, from its titles to its credits.

import { h } from "../dom.js";
import { binding } from "../fields.js";
import { field, nameField, tick } from "../widgets.js";

const USUAL_CAP_S = 7200;

/** A number that is shown `factor` times as large as it is saved. `none` is an empty field. */
function scaled(control, factor, none) {
  const { get, set } = binding(control);
  return {
    get: () => (get() === null ? none : get() / factor),
    set: (value) => set(value === none ? null : Number((value * factor).toPrecision(10))),
  };
}

/** Returns an element with the `bindings` of its settings. A picture has no coverage. */
export function programmeFields(isTimed, settings) {
  const number = (name, more) => h("input", { type: "number", name, min: 0, step: "any", ...more });
  const ender = nameField("filters", { name: "until", placeholder: "Nothing" });
  const until = ender.querySelector("input");
  const coverage = number("min_coverage", { max: 100, placeholder: "Automatic" });
  const cooldown = number("cooldown_s", { placeholder: "None" });
  const edl = tick("List the adverts for Kodi to skip (.edl)", { name: "edl" });
  until.addEventListener("change", () => {
    const after = until.form.elements.after_s;
    if (until.value && after.value <= 60) after.value = USUAL_CAP_S;
  });
  const isUsed = settings.until || settings.min_coverage || settings.cooldown_s || settings.edl;
  const element = h(
    "details",
    { open: Boolean(isUsed) },
    h("summary", null, "Record a programme"),
    h(
      "div.stack",
      null,
      field("Until the filter", ender, "Such as its credits. Seconds after is then the cap."),
      h(
        "div.fields",
        null,
        isTimed && field("Least coverage", coverage, "Per cent of the clip. Keeps trailers out."),
        field("Cooldown", cooldown, "Hours. Keeps reruns out."),
      ),
      edl,
    ),
  );
  element.bindings = {
    until: binding(until),
    cooldown_s: scaled(cooldown, 1 / 3600, 0),
    edl: binding(edl.querySelector("input")),
    ...(isTimed && { min_coverage: scaled(coverage, 100, null) }),
  };
  return element;
}
