"""The peer of `fieldmark serve`: a FastAPI handler round sentence-transformers, as its own docs would have it."""

import os

import torch
from fastapi import FastAPI
from pydantic import BaseModel
from sentence_transformers import SentenceTransformer, util

app, model = FastAPI(), SentenceTransformer(os.environ["PEER_MODEL"], device="cpu")
corpus = util.normalize_embeddings(torch.randn(int(os.environ["PEER_ROWS"]), len(model.encode("hello"))))


class Ask(BaseModel):
    question: str


def search(body: Ask) -> list[dict[str, float]]:
    query = model.encode(body.question, convert_to_tensor=True, show_progress_bar=False)
    return util.semantic_search(query, corpus, top_k=3, score_function=util.dot_score)[0]


async def search_in_turn(body: Ask) -> list[dict[str, float]]:
    return search(body)


app.post("/ask")(search_in_turn if os.environ.get("PEER_IN_TURN") else search)
