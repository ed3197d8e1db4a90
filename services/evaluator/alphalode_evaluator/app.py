"""The evaluator service: maps each kind of task that computes on bars to its handler."""

from alphalode_common.worker.handlers import (
    WorkerDependencies,
    WorkerService,
    create_batch_handler,
    create_sequential_handler,
)
from alphalode_evaluator.handlers import evaluation, mining, orders, prediction, profiling, staged_admission, validation
from alphalode_evaluator.look_ahead import check_campaign_inputs, reject_leaking_candidates
from alphalode_proto import v1 as pb


def check_campaign_data(task: pb.Task, context: pb.Context, dependencies: WorkerDependencies) -> pb.DataSurveyed:
    """Handle `survey`: check that the data is sufficient, and that the campaign's inputs show no look-ahead."""
    result = mining.check_data_sufficiency(task, context, dependencies)
    check_campaign_inputs(context, dependencies)
    return result


SERVICE = WorkerService(
    "evaluator",
    {
        "survey": create_sequential_handler(check_campaign_data),
        "measure": create_batch_handler(reject_leaking_candidates(mining.score_candidates)),
        "examine": create_sequential_handler(mining.audit_candidate),
        "weigh": create_sequential_handler(mining.compute_factor_weights),
        "evaluate": create_sequential_handler(evaluation.evaluate_user_factors),
        "validate": create_sequential_handler(validation.validate_selection),
        "score_holdout": create_sequential_handler(validation.score_holdout),
        "predict": create_sequential_handler(prediction.handle_predict),
        "generate_orders": create_sequential_handler(orders.handle_generate_orders),
        "materialise": create_sequential_handler(prediction.store_factor_values),
        **staged_admission.HANDLERS,
        **profiling.HANDLERS,
    },
)
