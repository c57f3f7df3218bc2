// The fields of a filter's settings.

import { fill, h } from "../dom.js";
import { button, field, nameField, select, tick } from "../widgets.js";

const DESCRIPTORS = {
  layout: "Layout",
  scalable_color: "Scalable Color",
  color_structure: "Color Structure",
  edge_histogram: "Edge Histogram",
};
const SENSITIVITIES = {
  strict: "Strict: near-exact only",
  normal: "Normal",
  loose: "Loose: more false alarms",
};
const MATCHES = { copy: "Copies of it", similar: "Look-alikes" };

const numberInput = (name, value, limits) =>
  h("input", { type: "number", name, value, min: 0, step: "any", ...limits });

const choice = (name, options, value) => Object.assign(select(options, { name }), { value });

/**
 * `kind` is "image", "clip", or null for a mix of both. `presets` comes from the daemon.
 * Returns a fieldset whose `read(kind)` gives the settings.
 */
export function settingsFields(kind, settings, presets) {
  const channels = channelChooser(settings.channels ?? []);
  const advanced = { image: weightFields, clip: descriptorField }[kind]?.(settings);
  const element = h(
    "fieldset.stack",
    null,
    h(
      "div.fields",
      null,
      kind === "image" && field("Find", choice("match", MATCHES, settings.match)),
      field("Sensitivity", choice("sensitivity", SENSITIVITIES, settings.sensitivity)),
    ),
    channels,
    h(
      "div.fields",
      null,
      tick("Filter is on", { name: "enabled", checked: settings.enabled }),
      tick("Record matches", { name: "record", checked: settings.record }),
    ),
    h(
      "div.fields",
      null,
      field(
        "Seconds before",
        numberInput("before_s", settings.before_s, { max: 600, required: true }),
      ),
      field(
        "Seconds after",
        numberInput("after_s", settings.after_s, { max: 86400, required: true }),
      ),
    ),
    advanced &&
      h(
        "details",
        { open: Boolean(settings.radius) || settings.descriptor !== "layout" },
        h("summary", null, "Advanced"),
        advanced,
      ),
  );
  const fields = element.elements;
  element.oninput = () => {
    fields.before_s.disabled = fields.after_s.disabled = !fields.record.checked;
    if (kind !== "image") return;
    const preset = presets[fields.match.value][fields.sensitivity.value];
    fields.radius.placeholder = preset.radius;
    for (const name in DESCRIPTORS) {
      fields[name].placeholder = Number((preset.weights[name] ?? 0).toPrecision(3));
    }
  };
  element.oninput();
  element.read = () => ({
    sensitivity: fields.sensitivity.value,
    channels: channels.read(),
    enabled: fields.enabled.checked,
    record: fields.record.checked,
    before_s: Number(fields.before_s.value),
    after_s: Number(fields.after_s.value),
    ...(kind === "image" && readMeasure(fields)),
    ...(kind === "clip" && { descriptor: fields.descriptor.value }),
  });
  return element;
}

function weightFields({ weights, radius }) {
  const weight = ([name, label]) =>
    field(`${label} weight`, numberInput(name, weights && (weights[name] ?? 0), { max: 1000 }));
  return h(
    "div.stack",
    null,
    h(
      "small",
      null,
      "A picture matches if its weighted distances add up to no more than the radius. Empty fields follow the preset.",
    ),
    h(
      "div.fields",
      null,
      Object.entries(DESCRIPTORS).map(weight),
      field("Radius", numberInput("radius", radius)),
    ),
  );
}

function descriptorField({ descriptor }) {
  const options = { layout: "Layout (best for copies)", markov: "Markov stationary colour" };
  return field("Descriptor", choice("descriptor", options, descriptor));
}

function readMeasure(fields) {
  const names = Object.keys(DESCRIPTORS);
  const shown = (name) => Number(fields[name].value || fields[name].placeholder);
  const weighted = names.some((name) => fields[name].value);
  return {
    match: fields.match.value,
    weights: weighted ? Object.fromEntries(names.map((name) => [name, shown(name)])) : null,
    radius: weighted || fields.radius.value ? shown("radius") : null,
  };
}

function channelChooser(initial) {
  const chosen = new Set(initial);
  const chips = h("div.row");
  const entry = nameField("channels", {});
  const input = entry.querySelector("input");
  const chip = (name) =>
    h(
      "span.chip",
      null,
      h("span.clipped", null, name),
      button(`Remove ${name}`, () => (chosen.delete(name), show()), {
        symbol: "close",
        bare: true,
      }),
    );
  const show = () => {
    fill(chips, [...chosen].map(chip));
    input.placeholder = chosen.size ? "Add another" : "All channels";
  };
  const take = () => {
    if (!input.value.trim()) return;
    chosen.add(input.value.trim());
    input.value = "";
    show();
  };
  input.onchange = take;
  input.onkeydown = (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    take();
  };
  show();
  const element = h("div.chooser", null, field("Channels", entry), chips);
  element.read = () => (take(), chosen.size ? [...chosen] : null);
  return element;
}
