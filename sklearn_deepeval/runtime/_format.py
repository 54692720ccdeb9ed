"""The version of what is saved."""

from typing import Any

from sklearn import clone, config_context
from sklearn.utils.metadata_routing import MetadataRequest, MethodMetadataRequest


def check_format(estimator: object, saved: int, newest: int) -> None:
    if saved > newest:
        raise ValueError(
            f"This {type(estimator).__name__} was saved in format {saved}, by a newer "
            f"sklearn-deepeval; this one reads formats up to {newest}. Upgrade sklearn-deepeval."
        )


def migrate_metadata_request(estimator: Any) -> None:
    """Repeat the `set_*_request` calls of an estimator that another scikit-learn release pickled.

    scikit-learn 1.10 can neither clone nor route with the request objects of 1.9.
    """
    for name, saved in list(vars(estimator).items()):
        if isinstance(saved, MetadataRequest):
            try:
                clone(saved)
            except AttributeError:
                delattr(estimator, name)
                _repeat_requests(estimator, saved)


def _repeat_requests(estimator: Any, saved: MetadataRequest) -> None:
    with config_context(enable_metadata_routing=True):
        for method, request in vars(saved).items():
            if isinstance(request, MethodMetadataRequest):
                aliases = {name: x for name, x in request.requests.items() if x is not None}
                if aliases:
                    getattr(estimator, f"set_{method}_request")(**aliases)
