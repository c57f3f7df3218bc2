// Making and changing filters.

import { address, get, named, send } from "../api.js";
import { form, openDialog } from "../dialogs.js";
import { fill, h } from "../dom.js";
import { count, dateTime, duration, number, percent } from "../format.js";
import { badge, button, field, nameField, notice, picture, select, toast } from "../widgets.js";
import { settingsFields } from "./settings.js";

const TRIAL_RECORDINGS = 20;

const stem = (file) => file.name.replace(/(?<=.)\.[^.]*$/, "").slice(0, 200);

function previews(path, { kind, duration_s: seconds }) {
  const figure = (view, caption) =>
    h(
      "figure",
      null,
      picture(address(path, { view }), caption),
      h("figcaption.muted", null, caption),
    );
  const what =
    kind === "image" ? "The picture" : `The clip${seconds ? `, ${duration(seconds)}` : ""}`;
  return h("div.pair", null, figure("whole", what), figure("analysed", "As it is analysed"));
}

export async function editFilter(filter) {
  const { presets } = await get("api/presets");
  const settings = settingsFields(filter.kind, filter, presets);
  const readOnly = (settings.disabled = filter.origin === "config");
  const trial = trialRunner(() => ({ filter: filter.name, settings: settings.read() }));
  openDialog(filter.name, (dialog) =>
    form(
      {
        label: !readOnly && "Save",
        extras: trial.button(dialog.signal),
        submit: async () => {
          await send("PATCH", named("filters", filter.name), settings.read());
          dialog.close();
        },
      },
      filter.error ? notice(filter.error) : previews(named("filter-pictures", filter.name), filter),
      readOnly && h("p.muted", null, "To change this filter, edit the config file."),
      settings,
      trial.results,
    ),
  );
}

/** `obtain(signal)` gives the example, which takes a while for a long clip. */
function newFilter(name, obtain) {
  const content = h("div", null, h("p.muted", null, "Analysing the example…"), h("progress"));
  const dialog = openDialog("New filter", () => content);
  Promise.all([obtain(dialog.signal), get("api/presets")]).then(
    ([example, presets]) => fill(content, newFilterForm(dialog, name, example, presets)),
    (error) => fill(content, notice(error.message)),
  );
}

function newFilterForm(dialog, name, example, { defaults, presets }) {
  const settings = settingsFields(example.kind, defaults, presets);
  const trial = trialRunner(() => ({ example: example.id, settings: settings.read() }));
  const submit = async (fields) => {
    const filter = { name: fields.name.value, example: example.id, ...settings.read() };
    await send("POST", "api/filters", filter);
    dialog.close();
    toast(`Saved the filter ${filter.name}.`);
  };
  return form(
    { label: "Save", submit, extras: trial.button(dialog.signal) },
    previews(`api/examples/${example.id}/picture`, example),
    field("Name", h("input", { name: "name", value: name, required: true, maxLength: 200 })),
    settings,
    trial.results,
  );
}

export async function filtersFromFiles(files) {
  if (files.length === 1) {
    newFilter(stem(files[0]), (signal) => send("POST", "api/examples", files[0], signal));
  } else if (files.length) {
    manyFilters(files, await get("api/presets"));
  }
}

/** One filter a file. A file that fails stays in the list with the cause; the rest go on. */
function manyFilters(files, { defaults, presets }) {
  const settings = settingsFields(null, defaults, presets);
  const progress = h("progress", { max: files.length, value: 0, hidden: true });
  const rows = files.map((file) => {
    const name = h("input", { value: stem(file), "aria-label": `Name for ${file.name}` });
    const [shot, problem] = [h("div", null, picture()), h("small.bad")];
    const element = h("div.upload", null, shot, h("div.field", null, name, problem));
    return { file, name, shot, problem, element };
  });
  const save = async (row, signal) => {
    row.example ??= await send("POST", "api/examples", row.file, signal);
    fill(row.shot, picture(`api/examples/${row.example.id}/picture`));
    const filter = { name: row.name.value, example: row.example.id, ...settings.read() };
    await send("POST", "api/filters", filter, signal);
    row.element.remove();
    row.saved = true;
  };
  const submit = async (dialog) => {
    Object.assign(progress, { hidden: false, value: 0 });
    for (const row of rows) {
      if (dialog.signal.aborted) return;
      if (!row.saved)
        await save(row, dialog.signal).catch((error) => fill(row.problem, error.message));
      progress.value++;
    }
    progress.hidden = true;
    const failed = rows.filter((row) => !row.saved).length;
    const made = `Made ${count(rows.length - failed, "filter")}.`;
    if (failed) throw new Error(`${made} ${count(failed, "file")} failed: the list says why.`);
    dialog.close();
    toast(made);
  };
  openDialog(`${number(files.length)} new filters`, (dialog) =>
    form(
      { label: "Save all", submit: () => submit(dialog) },
      h(
        "div.choices",
        null,
        rows.map((row) => row.element),
      ),
      settings,
      progress,
    ),
  );
}

/** Asks for a picture or a clip's length, then opens the new filter. */
function take(title, sourceField, labels, onChosen) {
  const length = h("input", { type: "number", name: "length", min: 2, max: 120, value: 10 });
  const lengthField = Object.assign(field("Length in seconds", length), { hidden: true });
  const onchange = ({ target }) => (lengthField.hidden = target.value !== "clip");
  openDialog(title, (dialog) =>
    form(
      {
        label: "Take it",
        submit: (fields) => {
          onChosen(fields, fields.kind.value === "clip" ? Number(length.value) : null);
          dialog.close();
        },
      },
      sourceField,
      field("What to take", select(labels, { name: "kind", onchange })),
      lengthField,
    ),
  );
}

export function takeFromChannel(channel) {
  take(
    "Take from a live channel",
    field("Channel", nameField("channels", { name: "channel", value: channel, required: true })),
    { image: "The picture on air now", clip: "The seconds that have just aired" },
    (fields, length_s) => {
      const source = { channel: fields.channel.value, length_s };
      newFilter("", (signal) => send("POST", "api/examples/from-channel", source, signal));
    },
  );
}

export function takeFromRecording(recording, start_s) {
  take(
    `Take from the recording, at ${duration(start_s)}`,
    null,
    { image: "This picture", clip: "A clip that starts here" },
    (_, length_s) => {
      const source = { recording, start_s, length_s };
      newFilter("", (signal) => send("POST", "api/examples/from-recording", source, signal));
    },
  );
}

/** Tries the filter that `describe()` gives on the latest recordings, one at a time. */
function trialRunner(describe) {
  const results = h("div.stack");
  const run = async (signal) => {
    const trial = describe();
    const { items } = await get("api/recordings", { limit: TRIAL_RECORDINGS }, signal);
    const [status, found] = [h("p", { role: "status" }), h("div.found")];
    const progress = h("progress", { max: items.length, value: 0 });
    fill(results, status, progress, found).scrollIntoView({ block: "nearest" });
    for (const recording of items) {
      status.textContent = `Searching recording ${progress.value + 1} of ${items.length}…`;
      try {
        const answer = await send("POST", `api/recordings/${recording.id}/trial`, trial, signal);
        found.append(...answer.matches.map((match) => trialMatch(recording, match)));
      } catch (error) {
        if (signal.aborted) return;
        const label = `${recording.channel}, ${dateTime(recording.start)}`;
        results.append(notice(`${label}: ${error.message}`, "warn"));
      }
      progress.value++;
    }
    progress.remove();
    status.textContent = items.length
      ? `Found ${count(found.children.length, "airing")} in the latest ${count(items.length, "recording")}.`
      : "There are no recordings to try it on yet.";
  };
  return { results, button: (signal) => button("Try on recordings", () => run(signal)) };
}

function trialMatch(recording, match) {
  const at_s = (match.start_s + match.end_s) / 2;
  const score = h("span.row", null, badge(percent(match.score), "good"));
  return h(
    "figure",
    null,
    picture(address(`api/recordings/${recording.id}/picture`, { at_s }), "", score),
    h(
      "figcaption.muted",
      null,
      `${recording.channel}, ${dateTime(+new Date(recording.start) + 1000 * match.start_s)}`,
    ),
  );
}
