// Lets a reader pick a night in each plot of the history: with a pointer, with buttons or with keys.
// A line then marks that night, and the text under the plot says what happened on it.

const dates = JSON.parse(document.querySelector("[data-dates]")?.dataset.dates ?? "[]");

// One plot, with its buttons and its reading. A night is known by its index in `dates`.
class NightPicker {
  constructor(element) {
    this.element = element;
    this.slider = element.querySelector(".picker");
    this.svg = element.querySelector("svg");
    this.buttons = element.querySelectorAll("button");
    this.pixels = JSON.parse(element.dataset.pixels); // how far from the left each night is drawn
    this.readings = JSON.parse(element.dataset.readings);
    // `data-events` has a digit for each night, which is 1 if something happened on it.
    this.events = [...dates.keys()].filter((night) => element.dataset.events[night] === "1");
    this.cursor = this.svg.appendChild(document.createElementNS(this.svg.namespaceURI, "path"));
    this.cursor.classList.add("cursor");
    this.listen();
    this.pick(Number(element.dataset.night));
    element.querySelector(".steps").hidden = false;
  }

  listen() {
    for (const pointing of ["pointermove", "pointerdown"]) {
      this.svg.addEventListener(pointing, (event) => this.pick(this.nightNearest(event)));
    }
    for (const button of this.buttons) {
      button.addEventListener("click", () => this.pick(this.nightAfterKey(button.dataset.key)));
    }
    this.element.addEventListener("keydown", (event) => {
      const night = this.nightAfterKey(event.key);
      const isBrowsersShortcut = event.altKey || event.ctrlKey || event.metaKey;
      if (night !== undefined && !isBrowsersShortcut) {
        event.preventDefault();
        this.pick(night);
      }
    });
  }

  nightNearest(pointer) {
    const onScreen = new DOMPoint(pointer.clientX, pointer.clientY);
    const inPlot = onScreen.matrixTransform(this.svg.getScreenCTM().inverse());
    const distances = this.pixels.map((pixel) => Math.abs(pixel - inPlot.x));
    return distances.indexOf(Math.min(...distances));
  }

  // Returns the night that a key leads to, or undefined for a key that has no meaning here.
  nightAfterKey(key) {
    const lastNight = dates.length - 1;
    return {
      ArrowLeft: Math.max(this.night - 1, 0),
      ArrowRight: Math.min(this.night + 1, lastNight),
      PageUp: this.events.findLast((night) => night < this.night) ?? this.night,
      PageDown: this.events.find((night) => night > this.night) ?? this.night,
      Home: 0,
      End: lastNight,
    }[key];
  }

  pick(night) {
    this.night = night;
    const [top, bottom] = this.element.dataset.height.split(" ");
    this.cursor.setAttribute("d", `M${this.pixels[night]} ${top}V${bottom}`);
    const reading = `${dates[night]}: ${this.readings[night]}`;
    this.element.querySelector(".reading").textContent = reading;
    this.slider.setAttribute("aria-valuenow", night);
    this.slider.setAttribute("aria-valuetext", reading);
    for (const button of this.buttons) {
      button.disabled = this.nightAfterKey(button.dataset.key) === night;
    }
  }
}

// The pickers, by the address that links to their plots, such as "#trend-3".
const pickers = new Map();
for (const element of document.querySelectorAll(".nights")) {
  pickers.set(`#${element.closest(".trend").id}`, new NightPicker(element));
}

// A link from a note also picks the night that the note is about.
for (const link of document.querySelectorAll("a[data-night]")) {
  link.addEventListener("click", () => pickers.get(link.hash)?.pick(Number(link.dataset.night)));
}

// Open the list of runs for printing, in browsers that can't do so by style alone.
addEventListener("beforeprint", () => (document.getElementById("runs").open = true));
