const [explorer, slider, scenario, back, typed, typedKind] = ["explorer", "slider", "scenario", "back", "typed", "typed-kind"].map(
  (id) => document.getElementById(id),
);
const views = JSON.parse(explorer.dataset.readings);
const marks = [...document.querySelectorAll(".mark")].map((mark) => [mark, JSON.parse(mark.dataset.path)]);
const chosen = () => scenario?.selectedIndex ?? 0;

function show(at) {
  const readings = views[chosen()];
  slider.max = readings.threshold.length - 1;
  slider.value = at;
  for (const cell of explorer.querySelectorAll("[data-show]")) {
    cell.textContent = readings[cell.dataset.show][at];
  }
  for (const [mark, path] of marks) {
    mark.hidden = path.view !== chosen();
    mark.style.left = path.left[at] + "%";
    mark.style.top = path.top[at] + "%";
  }
  slider.setAttribute("aria-valuetext", readings.threshold[at]);
  back.disabled = at === readings.start;
}

function restart() {
  typed.value = "";
  show(views[chosen()].start);
}

// The nearest of the exact points; for a rate, the nearest that does not exceed it.
function goToTyped() {
  const readings = views[chosen()];
  const isRate = typedKind.value !== "threshold";
  const wanted = typed.valueAsNumber / (isRate ? 100 : 1);
  const values = isRate ? readings.numbers[typedKind.value] : readings.threshold.map(Number);
  const gaps = values.map((value) => Math.abs(value - wanted) + (isRate && value > wanted ? 2 : 0)).map((gap) => (gap >= 0 ? gap : Infinity));
  if (!Number.isNaN(wanted)) show(gaps.indexOf(Math.min(...gaps)));
}

slider.addEventListener("input", () => show(slider.valueAsNumber));
scenario?.addEventListener("change", restart);
back.addEventListener("click", restart);
typed.addEventListener("input", goToTyped);
typedKind.addEventListener("change", goToTyped);
restart();
for (const part of document.querySelectorAll("#explorer, #explorer-note")) {
  part.hidden = false;
}
