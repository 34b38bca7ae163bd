"""The endpoints."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any

from fastapi import APIRouter, FastAPI, Response

from coldrank import __version__
from coldrank.retrieval.ranker import Ranker
from coldrank.service import schema
from coldrank.service.access import Access, check_token
from coldrank.service.answers import explained, titled
from coldrank.service.lanes import Lane, Lanes
from coldrank.service.live import LiveModel
from coldrank.service.routing import BodyRoute, json_response

PAGE_FILES = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
}
PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}
PUBLIC_PATHS = frozenset({*PAGE_FILES, "/health", "/openapi.json"})


def create_app(path: str | PathLike[str], token: str | None = None) -> FastAPI:
    """An ASGI app that serves the model saved at `path`, and whichever is saved there next."""
    check_token(token)
    live = LiveModel(Path(path))

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with live.watching():
            yield

    app = FastAPI(
        title="coldrank",
        version=__version__,
        lifespan=lifespan,
        max_body_size=schema.MAX_BODY_BYTES,
        docs_url=None,  # Both viewers would load their scripts from a CDN.
        redoc_url=None,
        responses={422: {"model": schema.Problem, "description": "The request is wrong."}},
    )
    app.include_router(_questions(live))
    app.include_router(_status(live))
    for route, (name, media_type) in PAGE_FILES.items():
        content = (files(__package__) / "page" / name).read_bytes()
        app.add_route(route, Response(content, 200, PAGE_HEADERS, media_type), ["GET"])  # type: ignore[arg-type]
    app.add_middleware(Access, token=token, public=PUBLIC_PATHS)
    return app


def _questions(live: LiveModel) -> APIRouter:
    router, lanes = APIRouter(route_class=BodyRoute), Lanes()

    async def answer(body: schema.Body, lane: Lane, work: Callable[[Ranker], Any]) -> Response:
        serving, lane = live.serving, lane if body.is_small else "large"
        is_quick = serving.is_quick(getattr(body, "user", None), getattr(body, "history", None))
        return await lanes.run(lambda: json_response(work(serving.ranker)), lane, is_quick)

    @router.post("/search", response_model=schema.Hits)
    async def search(body: schema.Search) -> Response:
        """The best items for a user, a history, both, or nobody in particular."""
        options = {**body.filters, "include_seen": body.include_seen, "explore": body.explore}
        return await answer(
            body,
            "brief" if body.explore is None else "involved",
            lambda ranker: titled(ranker, ranker.search(body.query, body.k, **options)),
        )

    @router.post("/rerank", response_model=schema.Hits)
    async def rerank(body: schema.Rerank) -> Response:
        """A search engine's hits, personalised. Every hit comes back once."""
        hits = [(hit.item, hit.score) for hit in body.hits]
        return await answer(
            body,
            "brief",
            lambda ranker: titled(ranker, ranker.rerank(body.query, hits, body.weight)),
        )

    @router.post("/probability", response_model=schema.Probabilities)
    async def probability(body: schema.Probability) -> Response:
        """The probability that this user likes each of the items."""
        return await answer(
            body,
            "brief",
            lambda ranker: {"probabilities": ranker.probability(body.query, body.items).tolist()},
        )

    @router.post("/similar", response_model=schema.Hits)
    async def similar(body: schema.Similar) -> Response:
        """The items most like this one."""
        return await answer(
            body,
            "brief",
            lambda ranker: titled(ranker, ranker.similar(body.item, body.k, **body.filters)),
        )

    @router.post("/explain", response_model=schema.Explanation)
    async def explain(body: schema.Explain) -> Response:
        """Why an item has its score."""
        return await answer(
            body, "involved", lambda ranker: explained(ranker, body.query, body.item)
        )

    @router.post("/ask", response_model=schema.Hits)
    async def ask(body: schema.Ask) -> Response:
        """The items to ask this user about next. Pass those they did not know as `exclude`."""
        return await answer(
            body,
            "involved",
            lambda ranker: titled(ranker, ranker.ask(body.query, body.k, **body.filters)),
        )

    return router


def _status(live: LiveModel) -> APIRouter:
    router = APIRouter()

    @router.get("/health", response_model=schema.Health)
    async def health() -> Response:
        """Answers whenever a model is serving. It needs no token."""
        return json_response({"status": "ok" if live.problem is None else "stale"})

    @router.get("/model", response_model=schema.About)
    def model() -> Response:
        """The model that is serving, and what it can do."""
        serving = live.serving
        return json_response(
            {
                "version": serving.version,
                "offers": serving.offers,
                "summary": serving.ranker.summary(),
                "problem": live.problem,
            }
        )

    return router
