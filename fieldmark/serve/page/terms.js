// The plain words for each kind of model's rows and labels.

import { fileName, short } from "./dom.js";
import { model } from "./server.js";

export const isFaq = () => model.kind === "faq";
export const isOfPhotos = () => model.kind === "regions";
export const noun = () => (isOfPhotos() ? "photo" : "example");

export const NO_ANSWER = "No answer (out of scope)";

/** What a row is called in a line of text. */
export function rowText(row) {
  if (isOfPhotos()) return fileName(row.image);
  return isFaq() ? row.question : `${row.question} — ${row.answer}`;
}

/** A row's several labels are stored as a JSON list. */
export function labelText(label) {
  if (model.kind === "qa") return label ? "a correct answer" : "a wrong answer";
  if (label === null) return "no class";
  if (label === model.out_of_scope || label === "[]") return NO_ANSWER;
  return short(/^\[".*"\]$/.test(label) ? label.slice(2, -2).replaceAll('", "', " + ") : label);
}

/** How the server is told which stored row is meant. */
export function reference(row) {
  if (isOfPhotos()) return { id: row.id };
  return isFaq() ? { question: row.question } : { question: row.question, answer: row.answer };
}
