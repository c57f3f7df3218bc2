// The fields of a filter's settings.

import { fill, h } from "../dom.js";
import { binding, Draft } from "../fields.js";
import { button, field, nameField, select, tick } from "../widgets.js";
import { programmeFields } from "./programme.js";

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

/** The settings that have a field of their own name, where the kind of example has that field. */
const PLAIN = ["match", "sensitivity", "descriptor", "enabled", "record", "independent"];

const numberInput = (name, limits) =>
  h("input", { type: "number", name, min: 0, step: "any", ...limits });

const choice = (name, options) => select(options, { name });

/**
 * `kind` is "image", "clip", "sound", or null for a mix. `presets` comes from the daemon.
 * Returns a fieldset with a `draft` of the settings, and a `follow` for newer ones.
 */
export function settingsFields(kind, settings, presets) {
  const channels = channelChooser();
  const advanced = { image: weightFields, clip: descriptorField }[kind]?.();
  const isTimed = kind === "clip" || kind === "sound";
  const programme = programmeFields(isTimed, settings);
  const element = h(
    "fieldset.stack",
    null,
    h(
      "div.fields",
      null,
      kind === "image" && field("Find", choice("match", MATCHES)),
      field("Sensitivity", choice("sensitivity", SENSITIVITIES)),
    ),
    channels,
    h(
      "div.fields",
      null,
      tick("Filter is on", { name: "enabled" }),
      tick("Record matches", { name: "record" }),
    ),
    h(
      "div.fields",
      null,
      field("Seconds before", numberInput("before_s", { max: 600, required: true })),
      field("Seconds after", numberInput("after_s", { max: 86400, required: true })),
    ),
    isTimed && [
      h(
        "div.fields",
        null,
        field(
          "In point",
          numberInput("in_s", { placeholder: "Automatic" }),
          "Seconds into the file",
        ),
        field("Out point", numberInput("out_s", { placeholder: "Automatic" })),
      ),
      tick("Count it even where another filter fits better", { name: "independent" }),
    ],
    field("Tags", h("input", { name: "tags" }), "With commas between them"),
    tick("It shows a fault: raise an alarm", { name: "alarm" }),
    programme,
    advanced &&
      h(
        "details",
        { open: Boolean(settings.radius) || settings.descriptor !== "layout" },
        h("summary", null, "Advanced"),
        advanced,
      ),
  );
  const fields = element.elements;
  const showPreset = (element.oninput = () => {
    for (const name of ["before_s", "after_s"]) fields[name].disabled = !fields.record.checked;
    if (kind !== "image") return;
    const preset = presets[fields.match.value][fields.sensitivity.value];
    fields.radius.placeholder = preset.radius;
    for (const name in DESCRIPTORS) {
      fields[name].placeholder = Number((preset.weights[name] ?? 0).toPrecision(3));
    }
  });
  const plain = [...PLAIN, "alarm", "in_s", "out_s"].filter((name) => fields[name]);
  const bindings = {
    ...Object.fromEntries(plain.map((name) => [name, binding(fields[name])])),
    before_s: unlessDisabled(fields.before_s),
    after_s: unlessDisabled(fields.after_s),
    channels: channels.binding,
    tags: listBinding(fields.tags),
    ...programme.bindings,
    ...(kind === "image" && measureBindings(fields)),
  };
  element.draft = new Draft(bindings, settings);
  element.follow = (latest) => (element.draft.follow(latest), showPreset());
  showPreset();
  return element;
}

/** A field that cannot be edited stands for what is saved, so it cannot block the form. */
function unlessDisabled(control) {
  const { get, set } = binding(control);
  let saved;
  return { get: () => (control.disabled ? saved : get()), set: (value) => set((saved = value)) };
}

const listBinding = (control) => ({
  get: () => [...new Set(control.value.split(",").map((word) => word.trim()))].filter(Boolean),
  set: (words) => (control.value = words.join(", ")),
});

function weightFields() {
  const weight = ([name, label]) => field(`${label} weight`, numberInput(name, { max: 1000 }));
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
      field("Radius", numberInput("radius")),
    ),
  );
}

function descriptorField() {
  const options = { layout: "Layout (best for copies)", markov: "Markov stationary colour" };
  return field("Descriptor", choice("descriptor", options));
}

function measureBindings(fields) {
  const names = Object.keys(DESCRIPTORS);
  const shown = (name) => Number(fields[name].value || fields[name].placeholder);
  const isWeighted = () => names.some((name) => fields[name].value);
  return {
    weights: {
      get: () => (isWeighted() ? Object.fromEntries(names.map((n) => [n, shown(n)])) : null),
      set: (weights) => names.forEach((n) => (fields[n].value = weights ? (weights[n] ?? 0) : "")),
    },
    radius: {
      get: () => (isWeighted() || fields.radius.value ? shown("radius") : null),
      set: binding(fields.radius).set,
    },
  };
}

/** A name that is typed counts at once. Leaving the field moves nothing from under the pointer. */
function channelChooser() {
  let chosen = [];
  const chips = h("div.row");
  const entry = nameField("channels", { name: "channels" });
  const input = entry.querySelector("input");
  const get = () => {
    const names = [...new Set([...chosen, input.value.trim()])].filter(Boolean);
    return names.length ? names : null;
  };
  const drop = (name) => {
    show(chosen.filter((other) => other !== name));
    chips.dispatchEvent(new Event("input", { bubbles: true }));
  };
  const chip = (name) =>
    h(
      "span.chip",
      null,
      h("span", null, name),
      button(`Remove ${name}`, () => drop(name), { symbol: "close", bare: true }),
    );
  const show = (names) => {
    chosen = names ?? [];
    fill(chips, chosen.map(chip));
    input.placeholder = chosen.length ? "Add another" : "All channels";
  };
  const take = () => {
    show(get());
    input.value = "";
  };
  input.oninput = ({ inputType }) => {
    if (!inputType || inputType === "insertReplacementText") take(); // a suggestion was picked
  };
  input.onkeydown = (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    take();
  };
  const element = h("div.chooser", null, field("Channels", entry), chips);
  element.binding = { get, set: show };
  return element;
}
