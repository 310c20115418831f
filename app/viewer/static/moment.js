// One moment of a video, with the object's box. Without the video, the object's crop stands in.

import { get, getBlob } from "./api.js";
import { el, fill } from "./dom.js";
import { addressOf, bestCrop, framed, viewCrop } from "./parts.js";
import { timecode, videoName, who } from "./words.js";

export class Moment {
  #thing;
  #stage = el(".stage");
  #caption = el("span.caption");
  #slider = el("input", { type: "range", ariaLabel: "Frame", oninput: () => this.#load() });
  #shown; // the stretch of video that the slider runs over, and the view to fall back on
  #loading = false;
  #stale = false;
  element = el("section.moment.panel", this.#stage, el(".controls", this.#slider, this.#caption));

  constructor(thing) {
    this.#thing = thing;
  }

  /** Show a sighting, a visit or any other interval: at one of its views, or else at its start. */
  show({ start, end }, view) {
    this.#shown = { video: start.video, view };
    Object.assign(this.#slider, { min: start.frame, max: end.frame, value: (view ?? start).frame });
    this.element.scrollIntoView({ block: "nearest" });
    this.#load();
  }

  /** One request at a time, and then only the latest, however fast the slider moves. */
  async #load() {
    this.#stale = true;
    if (this.#loading) return;
    this.#loading = true;
    while (this.#stale) {
      this.#stale = false;
      await this.#draw(this.#shown, this.#slider.valueAsNumber);
    }
    this.#loading = false;
  }

  async #draw({ video, view }, frame) {
    const address = `/api/videos/${video}/frames/${frame}`;
    try {
      const [blob, boxes] = await Promise.all([getBlob(address), get(`${address}/boxes`)]);
      fill(
        this.#stage,
        await framed(
          blob,
          boxes.map((box) => this.#outline(box)),
        ),
      );
      const time = boxes.length ? ` ${timecode(boxes[0].time)}` : "";
      fill(this.#caption, `${videoName(video)}${time}, frame ${frame}`);
    } catch (error) {
      const standIn = view ? viewCrop(view) : bestCrop(this.#thing);
      fill(this.#stage, el(".missing", standIn, el("p", error.message)));
      fill(this.#caption, videoName(video));
    }
  }

  #outline({ object_id: id, left, top, right, bottom }) {
    const own = id === this.#thing.id;
    const tag = el("span", own ? who(this.#thing) : `${id}`);
    return [
      el(own ? ".box.own" : "a.box", { href: addressOf({ id }) }, tag),
      [left, top, right, bottom],
    ];
  }
}
