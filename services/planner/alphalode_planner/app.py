"""The planner: directions for a round's slots, and feedback from its outcome."""

from alphalode_common.worker.handlers import WorkerService, create_concurrent_handler
from alphalode_planner.handlers import attribution, directions, distillation, lessons, routing, subsets

SERVICE = WorkerService(
    "planner",
    {
        "plan": create_concurrent_handler(directions.plan_directions),
        "distil": create_concurrent_handler(distillation.distill_memory),
        "route": create_concurrent_handler(routing.route_cycle),
        "assign": create_concurrent_handler(subsets.assign_directions),
        "attribute": create_concurrent_handler(attribution.attribute_factor),
        "summarise": create_concurrent_handler(lessons.summarize_lessons),
    },
)
