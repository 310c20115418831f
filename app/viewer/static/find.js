// Search by photo: choose one, drop it or paste it.

import { upload } from "./api.js";
import { el, fill } from "./dom.js";
import { addressOf, badge, bestCrop, empty, framed, meter } from "./parts.js";
import { when, who } from "./words.js";

export function findPage(signal) {
  const results = el(".results");
  let latest;
  let searches = 0;

  async function search(photo) {
    if (!photo) return;
    latest = photo;
    const turn = ++searches;
    fill(results, empty("Looking…", "The first search also loads the models."));
    const answer = await upload(`/api/find?whole=${Number(whole.checked)}`, photo).then(
      (things) => show(photo, things),
      (error) => empty("That did not work", error.message),
    );
    if (turn === searches) fill(results, answer);
  }

  const chooser = el("input", {
    type: "file",
    accept: "image/*",
    ariaLabel: "Photo",
    onchange: () => search(chooser.files[0]),
  });
  const whole = el("input", { type: "checkbox", onchange: () => search(latest) });
  const listen = (type, take) =>
    addEventListener(type, (event) => (event.preventDefault(), take?.(event)), { signal });
  listen("dragover");
  listen("drop", (event) => search(event.dataTransfer.files[0]));
  listen("paste", (event) => search(event.clipboardData.files[0]));

  const advice = el(
    "span.faint",
    "Choose a photo, drop one or paste one. It stays on this machine.",
  );
  const controls = [chooser, el("label", whole, " Take the whole photo for one thing")];
  return [el(".drop", el("div", el("h1", "Have I seen this?"), advice), controls), results];
}

async function show(photo, things) {
  const outlines = things.map(({ thing, box }) => [el(".box.own", el("span", `${thing}`)), box]);
  const picture = await framed(photo, outlines).catch(() => null); // few browsers show TIFF
  return el(".found", el(".stage.panel", picture), el(".column", things.map(finding)));
}

function finding({ thing, label, verdict, threshold, match, candidates }) {
  const answer = match
    ? `is ${who(match)}`
    : verdict === "unsure"
      ? "might be one of these"
      : "matches none";
  const candidate = (other) =>
    el(
      other.id === match?.id ? "a.card.chosen" : "a.card",
      { href: addressOf(other) },
      bestCrop(other),
      el("h3", who(other)),
      meter(other.score, threshold),
    );
  return el(
    "section.finding.panel.padded",
    el(
      "header",
      badge(verdict),
      el("h3", `${thing}. The ${label ?? "whole photo"} ${answer}`),
      match && el("span.faint", `last seen ${when(match.last_seen)}`),
    ),
    el(".ranked", candidates.map(candidate)),
  );
}
