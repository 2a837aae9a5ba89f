const form = document.querySelector(".filters");
const claims = [...document.querySelectorAll(".claim")];

function filter() {
  const wanted = form.elements.text.value.toLowerCase().split(/\s+/);
  const verdict = form.elements.verdict.value;
  for (const claim of claims) {
    const text = claim.dataset.text.toLowerCase();
    const verdictFits = !verdict || claim.dataset.status === verdict;
    claim.hidden = !(verdictFits && wanted.every((word) => text.includes(word)));
  }
  for (const section of document.querySelectorAll(".section")) {
    section.hidden = !section.querySelector(".claim:not([hidden])");
  }
  form.elements.shown.value = `${claims.filter((claim) => !claim.hidden).length} of ${claims.length}`;
}

form.addEventListener("input", filter);
form.addEventListener("submit", (event) => event.preventDefault());
// A link must not lead to a claim that the filter hides.
for (const link of document.querySelectorAll('a[href^="#claim-"]')) {
  link.addEventListener("click", () => {
    form.reset();
    filter();
  });
}
form.hidden = false;
filter();
