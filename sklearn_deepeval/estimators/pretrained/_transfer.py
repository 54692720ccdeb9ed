"""Training a new head on a frozen network's features, and joining the two.

The head is a small job that can stack. It is the whole fit, or the start of fine-tuning.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from sklearn.base import is_classifier
from torch import nn

from ... import fusion
from ...inputs import ArrayEncoder
from ...nn import outline
from ...training import Job, Trained, frozen_names
from .._family import Description, Recipe
from .._fold import Earlier, Request
from .._preparation import Prepared, prepare
from .._reading import read_inputs
from ._features import estimate_row_cost, features_of
from ._head import HeadClassifier, HeadRegressor
from ._weights import body_for

# In fine-tuning these are for the whole network, and the head that it starts from has its defaults.
_OF_THE_WHOLE = {*Recipe._fields, "optimizer", "optimizer_params", "skorch_callbacks", "verbose"}


def prepare_head(network: Any, request: Request) -> Prepared:
    """A job for the head alone, and the way from its result to the whole network's."""
    (X, _, weights, features, schema), earlier, layers = (
        request.data,
        request.earlier,
        network._layers(),
    )
    if earlier is None:
        encoder = network._fit_encoder(X, np.flatnonzero(weights))
        known = Description(features, encoder, None, {}, schema)  # type: ignore[arg-type]
        body = body_for(network._weights(), encoder.shape, network._sides())
    else:
        known, body = earlier.fitted.description, earlier.modules[0].split()[0]  # type: ignore[operator]
    on_features = _on_features(network, request, known, body)
    prepared = prepare(
        _head_of(network), replace(on_features, earlier=earlier and _earlier_head(earlier))
    )
    own = prepared.fitted.description
    layout = known.blueprint or network._layout(known.encoder, own.objective.n_outputs, 0, 0)
    description = Description(known.features, known.encoder, own.objective, layout | layers, schema)

    def whole(result: Trained) -> Trained:
        module: Any = outline(type(network)._architecture, description.blueprint)
        names = _join(module, body, own.encoder, result.module)
        module.split()[0].requires_grad_(False)
        state = replace(result.state.renamed(names), frozen=frozen_names(module))
        return replace(result, module=module.eval(), state=state)

    row_cost = estimate_row_cost(body, description.blueprint["resized"][1:])
    fitted = replace(prepared.fitted, description=description, row_cost=row_cost)
    return prepared._replace(fitted=fitted, whole=whole)


def start_from_head(network: Any, request: Request, description: Description, job: Job) -> None:
    """Give the job's module the pretrained layers, and a head that is fitted on the job's rows."""
    body = body_for(network._weights(), description.encoder.shape, network._sides())
    request = _on_features(network, request, description, body)
    _, y, weights, *_ = request.data
    if job.valid is not None and request.validation is None:
        held = job.valid.rows
        kept = request.data._replace(weights=np.where(np.isin(np.arange(len(y)), held), 0, weights))
        request = replace(request, data=kept)
    # The validation rows choose only among epochs of the whole, so its start is judged fairly.
    head = _head_of(network, _OF_THE_WHOLE).set_params(early_stopping=False)
    fitted, jobs, *_ = prepare(head, replace(request, validation=None, streams=False))
    _join(job.module, body, fitted.description.encoder, fusion.train(jobs)[0].module)


def _head_of(network: Any, left_out: Any = ()) -> Any:
    kind: Any = HeadClassifier if is_classifier(network) else HeadRegressor
    names = kind().get_params(deep=False)
    return kind(**{name: getattr(network, name) for name in names if name not in left_out})


def _on_features(network: Any, request: Request, known: Description, body: nn.Module) -> Request:
    validation = request.validation
    if validation is not None:
        images = read_inputs(network, validation[0], known)[0]
        validation = features_of(body, known.encoder, images, network.device), *validation[1:]
    data = request.data._replace(X=features_of(body, known.encoder, request.data.X, network.device))
    return replace(request, data=data, validation=validation)


def _earlier_head(earlier: Earlier) -> Earlier:
    """The earlier fit, as if it had been of the head alone."""
    module: Any = earlier.modules[0]
    (standardize, *_, last), fitted = module.split()[1], earlier.fitted
    mean, factor = (x.double().numpy() for x in (standardize.centre, standardize.factor))
    blueprint = {"n_inputs": last.in_features, "n_outputs": last.out_features}
    description = replace(
        fitted.description,
        encoder=ArrayEncoder([last.in_features], 1, mean=mean, factor=factor),
        blueprint=blueprint,
    )
    state = fitted.states[0].renamed(
        {f"{len(module) - 1}.{x}": f"1.{x}" for x in ("weight", "bias")}
    )
    return Earlier(
        replace(fitted, description=description, states=[state]),
        [nn.Sequential(nn.Identity(), last)],
        earlier.history,
    )


def _join(module: Any, body: nn.Module, scaling: Any, head: nn.Module) -> dict[str, str]:
    """Fill a module with copies of those parts. Returns the module's names for the head's."""
    scales = [torch.tensor(x, dtype=torch.float32) for x in (scaling.mean, scaling.factor)]
    tensors = [*body.state_dict().values(), *scales, *head.state_dict().values()]
    copies = [
        x.clone(memory_format=torch.channels_last if x.ndim == 4 else torch.contiguous_format)
        for x in tensors
    ]
    names = list(module.state_dict())
    module.load_state_dict(dict(zip(names, copies, strict=True)), assign=True)
    return dict(zip(head.state_dict(), names[-2:], strict=True))
