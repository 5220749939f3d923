const explorer = document.getElementById("explorer");
const slider = document.getElementById("slider");
const readings = JSON.parse(explorer.dataset.readings);
const marks = [...document.querySelectorAll(".mark")].map((mark) => [mark, JSON.parse(mark.dataset.path)]);

function show() {
  const at = slider.valueAsNumber;
  for (const cell of explorer.querySelectorAll("[data-show]")) {
    cell.textContent = readings[cell.dataset.show][at];
  }
  for (const [mark, path] of marks) {
    mark.style.left = path.left[at] + "%";
    mark.style.top = path.top[at] + "%";
  }
  slider.setAttribute("aria-valuetext", readings.threshold[at]);
}

slider.addEventListener("input", show);
show();
for (const part of document.querySelectorAll("#explorer, #explorer-note, .mark")) {
  part.hidden = false;
}
