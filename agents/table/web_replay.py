"""The routes of a recorded game in the browser."""

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from ohhell_agents.table.guide import guide
from ohhell_agents.table.moments import with_symbol
from ohhell_agents.table.review import Review
from ohhell_agents.table.scenes import scene, score_sheet
from ohhell_agents.table.server import application, download
from ohhell_env.errors import in_range
from ohhell_env.io.files import whole_number


def replay_app(review: Review) -> Starlette:
    async def table(request: Request) -> Response:
        return JSONResponse(
            {
                "names": review.names,
                "handSizes": review.rules.hand_sizes,
                "mode": "replay",
                "guide": guide(review.rules),
                "steps": len(review),
                "roundStarts": review.round_starts,
                "differences": list(review.differences),
                "verdict": review.verdict(),
                "sheet": score_sheet(review.sheet),
                "notes": review.adviser.notes if review.adviser else [],
            }
        )

    async def step(request: Request) -> Response:
        number = in_range("step", whole_number(request.path_params["number"]), 0, len(review) - 1)
        moment = review.moment(number)
        reply = scene(review.rules, moment, review.names, range(review.rules.players))
        if advice := review.differences.get(number):
            told = advice.told(with_symbol, instead_of=moment.moves[-1].name)
            reply["difference"] = {"move": advice.move, "told": told}
        return JSONResponse(reply)

    async def record(request: Request) -> Response:
        return download(review.record)

    return application(
        [Route("/table", table), Route("/step/{number}", step), Route("/record", record)]
    )
