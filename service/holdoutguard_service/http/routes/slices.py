"""The route that finds where a model fails."""

from typing import Any

from holdoutguard_service.http import examples
from holdoutguard_service.http.api import Api
from holdoutguard_service.http.schemas import slices as schemas
from holdoutguard_service.usecases.authentication import SPENDERS
from holdoutguard_service.usecases.runs import slices
from holdoutguard_service.usecases.session import Reply, Session

api = Api("Slices")


@api.route(
    "POST",
    "/holdouts/<name>/slices",
    roles=SPENDERS,
    body=schemas.SliceRequest(),
    reply=schemas.Slices,
    example={
        "predictions": examples.PREDICTIONS,
        "attributes": examples.ATTRIBUTES,
        "min_size": 10,
    },
)
def find_slices(session: Session, body: dict[str, Any]) -> Reply:
    """Find the slices on which predictions do badly.

    Finding none costs 1 bit. Otherwise it costs about 12 bits, and 15 to 40 for each slice.
    """
    return slices.find_slices(session, body)
