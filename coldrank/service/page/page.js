// Titles and ids are the users' own text: they reach the page only through textContent.

const QUESTIONS = 6;
const RANKED = 10;

const answers = new Map(); // item id -> { title, choice }
let places = new Map(); // item id -> its place in the ranking on screen
let token = "";
let round = 0;

const byId = (id) => document.getElementById(id);

// Ids are kept as text, since a 64-bit one would be rounded as a JavaScript number.
const idsAsText = (key, value, parsed) =>
  key === "item" && typeof value === "number" ? (parsed?.source ?? String(value)) : value;

async function call(path, body) {
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    headers: {
      "Content-Type": "application/json",
      ...(token && { Authorization: `Bearer ${token}` }),
    },
    body: JSON.stringify(body),
  });
  const text = await response.text();
  if (!response.ok) throw Object.assign(new Error(text), { status: response.status });
  return JSON.parse(text, idsAsText);
}

function row(template, title) {
  const item = byId(template).content.firstElementChild.cloneNode(true);
  item.querySelector(".title").textContent = title;
  return item;
}

function questionRow({ item, title }, place) {
  const question = row("question", title);
  for (const button of question.querySelectorAll("button")) {
    button.onclick = async () => {
      answers.set(item, { title, choice: button.value });
      await refresh();
      // The rows were replaced: keep a keyboard user where they were.
      byId("questions").children[place]?.querySelector(`[value=${button.value}]`).focus();
    };
  }
  return question;
}

function answerRow([item, { title, choice }]) {
  const answer = row("answer", title);
  answer.className = choice;
  answer.onclick = () => {
    answers.delete(item);
    refresh();
  };
  return answer;
}

function hitRow({ item, title, reasons }, place) {
  const hit = row("hit", title);
  hit.querySelector(".reasons").textContent = reasons.join(" · ");
  const climb = places.get(item) - place;
  const move = hit.querySelector(".move");
  if (places.size && climb !== 0) {
    const kind = !places.has(item) ? "new" : climb > 0 ? "up" : "down";
    move.classList.add(kind);
    move.textContent = { new: "new", up: `▲ ${climb}`, down: `▼ ${-climb}` }[kind];
  }
  return hit;
}

async function fetchView() {
  const rated = [...answers].filter(([, { choice }]) => choice !== "skip");
  const history = Object.fromEntries(rated.map(([item, { choice }]) => [item, choice === "like"]));
  const exclude = [...answers.keys()];
  const model = await call("model");
  const asks = model.offers.includes("ask");
  const [questions, ranking] = await Promise.all([
    asks
      ? call("ask", { history, k: QUESTIONS, exclude: exclude.filter((id) => !Object.hasOwn(history, id)) })
      : call("search", { k: QUESTIONS, exclude }),
    call("search", { history, k: RANKED }),
  ]);
  const hits = await Promise.all(ranking.hits.map(({ item }) => call("explain", { history, item })));
  return { summary: model.summary, asks, questions: questions.hits, hits, rated: rated.length };
}

function show({ summary, asks, questions, hits, rated }) {
  const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
  byId("about").textContent =
    `${summary.model} · ${count(summary.users, "user")} · ${count(summary.items, "item")}`;
  byId("how").textContent = !questions.length
    ? "There is nothing left to ask."
    : asks
      ? "Chosen because your answers would tell the most about your taste."
      : "This model does not choose questions, so these are its picks for a stranger.";
  byId("basis").textContent = rated
    ? `From ${count(rated, "answer")}, with no refit.`
    : "What a stranger would see. Answer a question to make it yours.";
  byId("questions").replaceChildren(...questions.map(questionRow));
  byId("answers").replaceChildren(...[...answers].map(answerRow));
  byId("answered").hidden = !answers.size;
  byId("ranking").replaceChildren(...hits.map(hitRow));
  places = new Map(hits.map(({ item }, place) => [item, place]));
}

async function refresh() {
  const thisRound = ++round;
  const view = await fetchView().catch((error) => ({ error }));
  if (thisRound !== round) return; // A later answer has overtaken this one.
  const locked = view.error?.status === 401;
  byId("unlock").hidden = !locked;
  document.querySelector("main").hidden = locked;
  byId("problem").hidden = !view.error || (locked && !token);
  if (!view.error) show(view);
  else if (locked) byId("problem").textContent = "That is not the token.";
  else byId("problem").textContent = `The service did not answer: ${view.error.message}`;
}

byId("unlock").onsubmit = (event) => {
  event.preventDefault();
  token = byId("token").value.trim();
  refresh();
};

byId("reset").onclick = () => {
  answers.clear();
  places.clear();
  refresh();
};

refresh();
