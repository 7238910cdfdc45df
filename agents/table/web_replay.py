"""The routes of a recorded game in the browser."""

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from ohhell_agents.table.review import Review
from ohhell_agents.table.scenes import scene, score_sheet, table_facts
from ohhell_agents.table.server import application, download
from ohhell_env.errors import in_range
from ohhell_env.files import whole_number


def replay_app(review: Review) -> Starlette:
    async def table(request: Request) -> Response:
        return JSONResponse(
            {
                **table_facts(review.rules, review.names),
                "mode": "replay",
                "steps": len(review),
                "roundStarts": review.round_starts,
                "differences": {step: mark._asdict() for step, mark in review.differences.items()},
                "verdict": review.verdict(),
                "sheet": score_sheet(review.sheet),
                "notes": review.adviser.notes if review.adviser else [],
            }
        )

    async def step(request: Request) -> Response:
        number = in_range("step", whole_number(request.path_params["number"]), 0, len(review) - 1)
        every_seat = range(review.rules.players)
        return JSONResponse(scene(review.rules, review.moment(number), review.names, every_seat))

    async def record(request: Request) -> Response:
        return download(review.record)

    return application(
        [Route("/table", table), Route("/step/{number}", step), Route("/record", record)]
    )
