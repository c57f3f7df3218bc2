// Taking an example from a channel or a recording.

import { send } from "../api.js";
import { form, openDialog } from "../dialogs.js";
import { h } from "../dom.js";
import { duration } from "../format.js";
import { field, nameField, notice, select } from "../widgets.js";
import { newFilter } from "./filter.js";

const SLACK_S = 0.5;

export function takeFromChannel(channel, isRadio = false) {
  take("Take from a live channel", "from-channel", {
    sourceField: field(
      "Channel",
      nameField("channels", { name: "channel", value: channel, required: true }),
    ),
    source: (fields) => ({ channel: fields.channel.value }),
    labels: {
      ...(!isRadio && { image: "The picture on air now" }),
      clip: "The seconds that have just aired",
    },
    whyShort: "the receiver holds no more of this channel",
  });
}

export function takeFromRecording(recording, start_s, isRadio) {
  take(`Take from the recording, at ${duration(start_s)}`, "from-recording", {
    source: () => ({ recording, start_s }),
    labels: { ...(!isRadio && { image: "This picture" }), clip: "A clip that starts here" },
    whyShort: "the recording ends there",
  });
}

/** Asks for a picture or a clip's length, takes it, and then opens the new filter. */
function take(title, call, { sourceField, source, labels, whyShort }) {
  const limits = { min: 2, max: 120, step: "any", required: true };
  const length = h("input", { type: "number", name: "length_s", value: 10, ...limits });
  const lengthField = Object.assign(field("Length in seconds", length), {
    hidden: "image" in labels,
  });
  const onchange = ({ target }) => (lengthField.hidden = target.value !== "clip");
  const submit = async (dialog, fields) => {
    const length_s = lengthField.hidden ? null : Number(length.value);
    const body = { ...source(fields), length_s };
    const example = await send("POST", `api/examples/${call}`, body, dialog.signal);
    const remark =
      length_s > example.taken_s + SLACK_S &&
      `Only ${duration(example.taken_s)} of the ${duration(length_s)} were taken: ${whyShort}.`;
    dialog.close();
    newFilter("", async () => example, remark && notice(remark, "warn"));
  };
  openDialog(title, (dialog) =>
    form(
      { label: "Take it", submit: (fields) => submit(dialog, fields) },
      sourceField,
      field("What to take", select(labels, { name: "kind", onchange })),
      lengthField,
    ),
  );
}
