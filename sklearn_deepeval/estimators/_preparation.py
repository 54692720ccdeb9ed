"""From data that has been read to jobs: build the modules, and plan their training."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state
from skorch.callbacks import Checkpoint, LoadInitState, TrainEndCheckpoint
from torch import nn

from .. import fusion, training
from ..nn import fixed_layers
from ..training import Examples, Job, Plan, State, Trained
from ..training.net import callback_of
from ._family import Built, Description, Family, Fitted
from ._fold import Earlier, Request, prepare_fold
from ._history import epochs_of
from ._holdout import HoldoutSplitter
from ._recipe import Chunk, for_update, optimizer_settings, settle
from ._sharing import fold_key

_WORTH_BFLOAT16 = 3e7  # multiplications a step
_ENTRY_BYTES = 2**17  # for all that a shared fold holds beside its rows


class Prepared(NamedTuple):
    fitted: Fitted  # with the states from which the jobs start
    jobs: list[Job]
    splitter: HoldoutSplitter
    # Where the jobs train only a part of the network: from a job's result to that of the whole.
    whole: Callable[[Trained], Trained] | None = None


def prepare(network: Family, request: Request) -> Prepared:
    earlier = request.earlier
    device, layers = training.parse_device(network.device), network._layers()
    generator = check_random_state(network.random_state)
    split_seed, *seeds = generator.randint(2**31, size=1 + network._n_networks()).tolist()
    shared, key = fusion.shared_work(), None
    if shared is not None and earlier is None and not request.streams:
        key = fold_key(network, [split_seed, *seeds], request)
    known = shared.get(key) if shared is not None else None
    fold = known or prepare_fold(network, request, split_seed, seeds[0])
    splitter, description, examples, started = fold
    description = replace(description, blueprint=description.blueprint | layers)
    n_rows = len(examples[0][0])
    # New modules even for a fit that goes on, so that its failure harms nothing.
    built = [network._build(description, seed) for seed in seeds]
    states = (
        _carry_over(network, earlier, description, built) if earlier else [State()] * len(built)
    )

    known_rows = earlier.fitted.n_rows if earlier else 0
    all_rows = known_rows + n_rows if request.streams else max(known_rows, n_rows)
    share = n_rows / all_rows
    chunk = _chunk(network, description, examples[0][0], earlier) if request.streams else None
    recipe = settle(network, description, all_rows, chunk)
    stops = bool(network.early_stopping) and examples[0][1] is not None
    full_rate = recipe.learning_rate
    if earlier and not request.streams and share < 1:
        full_rate = earlier.fitted.full_rate
        recipe = for_update(network, recipe, share, full_rate, stops=stops)
    _check_batches(built[0].module, min(n_rows, recipe.batch_size))
    gains = built[0].row_cost * recipe.batch_size > _WORTH_BFLOAT16
    plan = Plan(
        recipe.max_epochs,
        recipe.batch_size,
        optimizer_settings(network, recipe),
        patience=recipe.n_iter_no_change if stops else None,
        seed=int(earlier.history["epoch"].max()) if earlier else 0,
        device=device,
        precision="float32" if network.precision == "auto" and not gains else network.precision,
        verbose=bool(network.verbose),
        averages_weights=request.streams or (stops and network._averages_weights),
        share=share,
    )

    jobs = []
    for i, (seed, state, (train, valid)) in enumerate(zip(seeds, states, examples, strict=True)):
        callbacks, criterion = _callbacks(network, i), network._criterion()
        reads_history = request.streams and callbacks
        job = Job(
            built[i].module,
            description.objective,
            train,
            valid,
            replace(
                plan, seed=plan.seed + seed, stream_step=state.step if request.streams else None
            ),
            row_cost=built[i].row_cost,
            architecture=network._stack_key(description.blueprint),
            criterion=criterion,
            state=state,
            callbacks=callbacks,
            earlier_epochs=epochs_of(earlier.history, i) if earlier and reads_history else (),
            uses_global_generator=network._has_user_module or bool(callbacks),
            has_user_module=network._has_user_module,
        )
        job = job.with_criterion_tried()
        if started:
            _fixed_part(job).load_state_dict(started[i])
        elif earlier is None:
            network._start(job, description, splitter)
        elif request.streams and state.frozen:  # A callback's work in an earlier call holds.
            training.freeze(job.module, state.frozen)
        jobs.append(job)
    # Rows that are encoded on demand would go on reading this fit's X.
    sets = [own for pair in examples for own in pair if own is not None]
    if shared and key and not known and all(isinstance(x.inputs, np.ndarray) for x in sets):
        started = [copy.deepcopy(_fixed_part(job).state_dict()) for job in jobs]
        n_bytes = _ENTRY_BYTES + sum({id(x.inputs): x.nbytes for x in sets}.values())
        shared.put(key, fold._replace(started=started), n_bytes)
    fitted = Fitted(
        description, recipe, all_rows, full_rate, states, built[0].row_cost, built[0].samples
    )
    return Prepared(fitted, jobs, splitter)


def _fixed_part(job: Job) -> nn.Module:
    return nn.Sequential(*fixed_layers(job.module))


def _chunk(
    network: Family, description: Description, train: Examples, earlier: Earlier | None
) -> Chunk:
    if earlier is None or network._criterion() is not None:
        return Chunk(len(train), None)
    constant = description.objective.constant_loss(train.y, train.weights[train.rows])
    recent = earlier.history["train_loss"].to_numpy()[-10:].mean()
    return Chunk(len(train), recent / constant if constant > 0 else None)


def _carry_over(
    network: Family, earlier: Earlier, description: Description, built: list[Built]
) -> list[State]:
    """Give the new modules the fitted weights, and return their states."""
    blueprints, states = (earlier.fitted.description.blueprint, description.blueprint), []
    for new, module, state in zip(built, earlier.modules, earlier.fitted.states, strict=False):
        weights, state = network._carried_over(module, state, *blueprints)
        own = new.module.state_dict()
        shapes = [[tensor.shape for tensor in tensors.values()] for tensors in (weights, own)]
        if len(built) != len(earlier.modules) or shapes[0] != shapes[1]:
            raise ValueError(
                "Training goes on from the fitted weights, but the parameters now describe a "
                "network of another shape. Set them back, or fit with warm_start=False."
            )
        # By order, since adding dropout or augmentation renumbers the layers.
        new.module.load_state_dict(dict(zip(own, weights.values(), strict=True)))
        states.append(state.renamed(dict(zip(weights, own, strict=True))))
    return states


def _check_batches(module: nn.Module, batch_rows: int) -> None:
    kinds = nn.BatchNorm1d | nn.BatchNorm2d
    if batch_rows == 1 and any(isinstance(layer, kinds) for layer in module.modules()):
        raise ValueError(
            "Batch normalisation cannot learn from 1 sample at a time. Pass a batch_size of 2 "
            "or more, and at least that many rows."
        )


def _callbacks(network: Family, member: int) -> list[Any]:
    """Each of several networks has its own callbacks, and its own files."""
    callbacks = list(network.skorch_callbacks or ())
    if network._n_networks() == 1:
        return callbacks
    callbacks = copy.deepcopy(callbacks)
    found = (
        c.checkpoint if isinstance(c, LoadInitState) else c for c in map(callback_of, callbacks)
    )
    for filer in {c for c in found if isinstance(c, Checkpoint | TrainEndCheckpoint)}:
        filer.fn_prefix += f"network{member}_"
    return callbacks
