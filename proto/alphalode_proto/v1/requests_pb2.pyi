from alphalode_proto.v1 import data_pb2 as _data_pb2
from alphalode_proto.v1 import decision_pb2 as _decision_pb2
from alphalode_proto.v1 import events_pb2 as _events_pb2
from alphalode_proto.v1 import evolution_tasks_pb2 as _evolution_tasks_pb2
from alphalode_proto.v1 import factors_pb2 as _factors_pb2
from alphalode_proto.v1 import memory_pb2 as _memory_pb2
from alphalode_proto.v1 import orders_pb2 as _orders_pb2
from alphalode_proto.v1 import profile_pb2 as _profile_pb2
from alphalode_proto.v1 import trials_pb2 as _trials_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Request(_message.Message):
    __slots__ = ("id", "log", "campaign", "engine", "context", "tasks")
    ID_FIELD_NUMBER: _ClassVar[int]
    LOG_FIELD_NUMBER: _ClassVar[int]
    CAMPAIGN_FIELD_NUMBER: _ClassVar[int]
    ENGINE_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    TASKS_FIELD_NUMBER: _ClassVar[int]
    id: str
    log: str
    campaign: str
    engine: str
    context: Context
    tasks: _containers.RepeatedCompositeFieldContainer[Task]
    def __init__(self, id: _Optional[str] = ..., log: _Optional[str] = ..., campaign: _Optional[str] = ..., engine: _Optional[str] = ..., context: _Optional[_Union[Context, _Mapping]] = ..., tasks: _Optional[_Iterable[_Union[Task, _Mapping]]] = ...) -> None: ...

class Context(_message.Message):
    __slots__ = ("model", "fields", "groups", "briefing", "memory", "library", "accepted", "scope", "columns", "benchmark", "field_aware_search", "novelty")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    BRIEFING_FIELD_NUMBER: _ClassVar[int]
    MEMORY_FIELD_NUMBER: _ClassVar[int]
    LIBRARY_FIELD_NUMBER: _ClassVar[int]
    ACCEPTED_FIELD_NUMBER: _ClassVar[int]
    SCOPE_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    BENCHMARK_FIELD_NUMBER: _ClassVar[int]
    FIELD_AWARE_SEARCH_FIELD_NUMBER: _ClassVar[int]
    NOVELTY_FIELD_NUMBER: _ClassVar[int]
    model: Model
    fields: _containers.RepeatedScalarFieldContainer[str]
    groups: _containers.RepeatedScalarFieldContainer[str]
    briefing: _trials_pb2.Briefing
    memory: str
    library: str
    accepted: _containers.RepeatedCompositeFieldContainer[_factors_pb2.Factor]
    scope: _factors_pb2.Scope
    columns: _containers.RepeatedCompositeFieldContainer[_data_pb2.ColumnInfo]
    benchmark: bool
    field_aware_search: bool
    novelty: Novelty
    def __init__(self, model: _Optional[_Union[Model, _Mapping]] = ..., fields: _Optional[_Iterable[str]] = ..., groups: _Optional[_Iterable[str]] = ..., briefing: _Optional[_Union[_trials_pb2.Briefing, _Mapping]] = ..., memory: _Optional[str] = ..., library: _Optional[str] = ..., accepted: _Optional[_Iterable[_Union[_factors_pb2.Factor, _Mapping]]] = ..., scope: _Optional[_Union[_factors_pb2.Scope, _Mapping]] = ..., columns: _Optional[_Iterable[_Union[_data_pb2.ColumnInfo, _Mapping]]] = ..., benchmark: _Optional[bool] = ..., field_aware_search: _Optional[bool] = ..., novelty: _Optional[_Union[Novelty, _Mapping]] = ...) -> None: ...

class Novelty(_message.Message):
    __slots__ = ("max_correlation",)
    MAX_CORRELATION_FIELD_NUMBER: _ClassVar[int]
    max_correlation: float
    def __init__(self, max_correlation: _Optional[float] = ...) -> None: ...

class Answer(_message.Message):
    __slots__ = ("request", "log", "events")
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    LOG_FIELD_NUMBER: _ClassVar[int]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    request: str
    log: str
    events: _containers.RepeatedCompositeFieldContainer[_events_pb2.Event]
    def __init__(self, request: _Optional[str] = ..., log: _Optional[str] = ..., events: _Optional[_Iterable[_Union[_events_pb2.Event, _Mapping]]] = ...) -> None: ...

class Task(_message.Message):
    __slots__ = ("id", "service", "role", "trial", "seed", "import_bars", "simulate", "read", "attach_table", "read_positions", "probe", "plan", "distil", "write", "check", "survey", "measure", "examine", "weigh", "evaluate", "route", "attribute", "summarise", "assess", "correlate", "assign", "validate", "score_holdout", "predict", "profile", "materialise", "generate_orders")
    ID_FIELD_NUMBER: _ClassVar[int]
    SERVICE_FIELD_NUMBER: _ClassVar[int]
    ROLE_FIELD_NUMBER: _ClassVar[int]
    TRIAL_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    IMPORT_BARS_FIELD_NUMBER: _ClassVar[int]
    SIMULATE_FIELD_NUMBER: _ClassVar[int]
    READ_FIELD_NUMBER: _ClassVar[int]
    ATTACH_TABLE_FIELD_NUMBER: _ClassVar[int]
    READ_POSITIONS_FIELD_NUMBER: _ClassVar[int]
    PROBE_FIELD_NUMBER: _ClassVar[int]
    PLAN_FIELD_NUMBER: _ClassVar[int]
    DISTIL_FIELD_NUMBER: _ClassVar[int]
    WRITE_FIELD_NUMBER: _ClassVar[int]
    CHECK_FIELD_NUMBER: _ClassVar[int]
    SURVEY_FIELD_NUMBER: _ClassVar[int]
    MEASURE_FIELD_NUMBER: _ClassVar[int]
    EXAMINE_FIELD_NUMBER: _ClassVar[int]
    WEIGH_FIELD_NUMBER: _ClassVar[int]
    EVALUATE_FIELD_NUMBER: _ClassVar[int]
    ROUTE_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTE_FIELD_NUMBER: _ClassVar[int]
    SUMMARISE_FIELD_NUMBER: _ClassVar[int]
    ASSESS_FIELD_NUMBER: _ClassVar[int]
    CORRELATE_FIELD_NUMBER: _ClassVar[int]
    ASSIGN_FIELD_NUMBER: _ClassVar[int]
    VALIDATE_FIELD_NUMBER: _ClassVar[int]
    SCORE_HOLDOUT_FIELD_NUMBER: _ClassVar[int]
    PREDICT_FIELD_NUMBER: _ClassVar[int]
    PROFILE_FIELD_NUMBER: _ClassVar[int]
    MATERIALISE_FIELD_NUMBER: _ClassVar[int]
    GENERATE_ORDERS_FIELD_NUMBER: _ClassVar[int]
    id: str
    service: str
    role: str
    trial: str
    seed: str
    import_bars: ImportBars
    simulate: _data_pb2.Simulation
    read: _memory_pb2.Read
    attach_table: AttachTable
    read_positions: ReadPositions
    probe: Probe
    plan: Plan
    distil: Distil
    write: Write
    check: Check
    survey: Survey
    measure: Measure
    examine: Examine
    weigh: Weigh
    evaluate: Evaluate
    route: _evolution_tasks_pb2.Route
    attribute: _evolution_tasks_pb2.Attribute
    summarise: _evolution_tasks_pb2.Summarise
    assess: _evolution_tasks_pb2.Assess
    correlate: _evolution_tasks_pb2.Correlate
    assign: _evolution_tasks_pb2.Assign
    validate: _decision_pb2.Validate
    score_holdout: _decision_pb2.ScoreHoldout
    predict: _decision_pb2.Predict
    profile: _profile_pb2.Profile
    materialise: _decision_pb2.Materialise
    generate_orders: _orders_pb2.GenerateOrders
    def __init__(self, id: _Optional[str] = ..., service: _Optional[str] = ..., role: _Optional[str] = ..., trial: _Optional[str] = ..., seed: _Optional[str] = ..., import_bars: _Optional[_Union[ImportBars, _Mapping]] = ..., simulate: _Optional[_Union[_data_pb2.Simulation, _Mapping]] = ..., read: _Optional[_Union[_memory_pb2.Read, _Mapping]] = ..., attach_table: _Optional[_Union[AttachTable, _Mapping]] = ..., read_positions: _Optional[_Union[ReadPositions, _Mapping]] = ..., probe: _Optional[_Union[Probe, _Mapping]] = ..., plan: _Optional[_Union[Plan, _Mapping]] = ..., distil: _Optional[_Union[Distil, _Mapping]] = ..., write: _Optional[_Union[Write, _Mapping]] = ..., check: _Optional[_Union[Check, _Mapping]] = ..., survey: _Optional[_Union[Survey, _Mapping]] = ..., measure: _Optional[_Union[Measure, _Mapping]] = ..., examine: _Optional[_Union[Examine, _Mapping]] = ..., weigh: _Optional[_Union[Weigh, _Mapping]] = ..., evaluate: _Optional[_Union[Evaluate, _Mapping]] = ..., route: _Optional[_Union[_evolution_tasks_pb2.Route, _Mapping]] = ..., attribute: _Optional[_Union[_evolution_tasks_pb2.Attribute, _Mapping]] = ..., summarise: _Optional[_Union[_evolution_tasks_pb2.Summarise, _Mapping]] = ..., assess: _Optional[_Union[_evolution_tasks_pb2.Assess, _Mapping]] = ..., correlate: _Optional[_Union[_evolution_tasks_pb2.Correlate, _Mapping]] = ..., assign: _Optional[_Union[_evolution_tasks_pb2.Assign, _Mapping]] = ..., validate: _Optional[_Union[_decision_pb2.Validate, _Mapping]] = ..., score_holdout: _Optional[_Union[_decision_pb2.ScoreHoldout, _Mapping]] = ..., predict: _Optional[_Union[_decision_pb2.Predict, _Mapping]] = ..., profile: _Optional[_Union[_profile_pb2.Profile, _Mapping]] = ..., materialise: _Optional[_Union[_decision_pb2.Materialise, _Mapping]] = ..., generate_orders: _Optional[_Union[_orders_pb2.GenerateOrders, _Mapping]] = ...) -> None: ...

class Model(_message.Message):
    __slots__ = ("url", "name", "api_key_env", "temperature", "max_tokens", "timeout", "retries", "reasoning_effort", "api_key", "api_key_fingerprint")
    URL_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    API_KEY_ENV_FIELD_NUMBER: _ClassVar[int]
    TEMPERATURE_FIELD_NUMBER: _ClassVar[int]
    MAX_TOKENS_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    RETRIES_FIELD_NUMBER: _ClassVar[int]
    REASONING_EFFORT_FIELD_NUMBER: _ClassVar[int]
    API_KEY_FIELD_NUMBER: _ClassVar[int]
    API_KEY_FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    url: str
    name: str
    api_key_env: str
    temperature: float
    max_tokens: int
    timeout: float
    retries: int
    reasoning_effort: str
    api_key: str
    api_key_fingerprint: str
    def __init__(self, url: _Optional[str] = ..., name: _Optional[str] = ..., api_key_env: _Optional[str] = ..., temperature: _Optional[float] = ..., max_tokens: _Optional[int] = ..., timeout: _Optional[float] = ..., retries: _Optional[int] = ..., reasoning_effort: _Optional[str] = ..., api_key: _Optional[str] = ..., api_key_fingerprint: _Optional[str] = ...) -> None: ...

class File(_message.Message):
    __slots__ = ("name", "blob")
    NAME_FIELD_NUMBER: _ClassVar[int]
    BLOB_FIELD_NUMBER: _ClassVar[int]
    name: str
    blob: str
    def __init__(self, name: _Optional[str] = ..., blob: _Optional[str] = ...) -> None: ...

class ImportBars(_message.Message):
    __slots__ = ("files", "members", "benchmark", "options", "onto", "stored_warnings")
    FILES_FIELD_NUMBER: _ClassVar[int]
    MEMBERS_FIELD_NUMBER: _ClassVar[int]
    BENCHMARK_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    ONTO_FIELD_NUMBER: _ClassVar[int]
    STORED_WARNINGS_FIELD_NUMBER: _ClassVar[int]
    files: _containers.RepeatedCompositeFieldContainer[File]
    members: File
    benchmark: File
    options: _data_pb2.ImportOptions
    onto: _factors_pb2.Snapshot
    stored_warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, files: _Optional[_Iterable[_Union[File, _Mapping]]] = ..., members: _Optional[_Union[File, _Mapping]] = ..., benchmark: _Optional[_Union[File, _Mapping]] = ..., options: _Optional[_Union[_data_pb2.ImportOptions, _Mapping]] = ..., onto: _Optional[_Union[_factors_pb2.Snapshot, _Mapping]] = ..., stored_warnings: _Optional[_Iterable[str]] = ...) -> None: ...

class AttachTable(_message.Message):
    __slots__ = ("files", "options", "append", "replace", "onto", "stored_report")
    FILES_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    APPEND_FIELD_NUMBER: _ClassVar[int]
    REPLACE_FIELD_NUMBER: _ClassVar[int]
    ONTO_FIELD_NUMBER: _ClassVar[int]
    STORED_REPORT_FIELD_NUMBER: _ClassVar[int]
    files: _containers.RepeatedCompositeFieldContainer[File]
    options: _data_pb2.AttachOptions
    append: bool
    replace: bool
    onto: _factors_pb2.Snapshot
    stored_report: _data_pb2.ImportReport
    def __init__(self, files: _Optional[_Iterable[_Union[File, _Mapping]]] = ..., options: _Optional[_Union[_data_pb2.AttachOptions, _Mapping]] = ..., append: _Optional[bool] = ..., replace: _Optional[bool] = ..., onto: _Optional[_Union[_factors_pb2.Snapshot, _Mapping]] = ..., stored_report: _Optional[_Union[_data_pb2.ImportReport, _Mapping]] = ...) -> None: ...

class ReadPositions(_message.Message):
    __slots__ = ("file", "options", "snapshot", "date", "now")
    FILE_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    SNAPSHOT_FIELD_NUMBER: _ClassVar[int]
    DATE_FIELD_NUMBER: _ClassVar[int]
    NOW_FIELD_NUMBER: _ClassVar[int]
    file: File
    options: _data_pb2.ImportOptions
    snapshot: _factors_pb2.Snapshot
    date: str
    now: str
    def __init__(self, file: _Optional[_Union[File, _Mapping]] = ..., options: _Optional[_Union[_data_pb2.ImportOptions, _Mapping]] = ..., snapshot: _Optional[_Union[_factors_pb2.Snapshot, _Mapping]] = ..., date: _Optional[str] = ..., now: _Optional[str] = ...) -> None: ...

class Probe(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Plan(_message.Message):
    __slots__ = ("slots", "parents", "only_new", "taken")
    SLOTS_FIELD_NUMBER: _ClassVar[int]
    PARENTS_FIELD_NUMBER: _ClassVar[int]
    ONLY_NEW_FIELD_NUMBER: _ClassVar[int]
    TAKEN_FIELD_NUMBER: _ClassVar[int]
    slots: _containers.RepeatedCompositeFieldContainer[_trials_pb2.Slot]
    parents: _containers.RepeatedCompositeFieldContainer[_trials_pb2.Note]
    only_new: bool
    taken: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, slots: _Optional[_Iterable[_Union[_trials_pb2.Slot, _Mapping]]] = ..., parents: _Optional[_Iterable[_Union[_trials_pb2.Note, _Mapping]]] = ..., only_new: _Optional[bool] = ..., taken: _Optional[_Iterable[str]] = ...) -> None: ...

class Distil(_message.Message):
    __slots__ = ("trials",)
    TRIALS_FIELD_NUMBER: _ClassVar[int]
    trials: _containers.RepeatedCompositeFieldContainer[_trials_pb2.Note]
    def __init__(self, trials: _Optional[_Iterable[_Union[_trials_pb2.Note, _Mapping]]] = ...) -> None: ...

class Write(_message.Message):
    __slots__ = ("direction", "parents", "previous", "objection", "name_theme")
    DIRECTION_FIELD_NUMBER: _ClassVar[int]
    PARENTS_FIELD_NUMBER: _ClassVar[int]
    PREVIOUS_FIELD_NUMBER: _ClassVar[int]
    OBJECTION_FIELD_NUMBER: _ClassVar[int]
    NAME_THEME_FIELD_NUMBER: _ClassVar[int]
    direction: _trials_pb2.Direction
    parents: _containers.RepeatedCompositeFieldContainer[_trials_pb2.Note]
    previous: _trials_pb2.Candidate
    objection: _events_pb2.CandidateReturned
    name_theme: bool
    def __init__(self, direction: _Optional[_Union[_trials_pb2.Direction, _Mapping]] = ..., parents: _Optional[_Iterable[_Union[_trials_pb2.Note, _Mapping]]] = ..., previous: _Optional[_Union[_trials_pb2.Candidate, _Mapping]] = ..., objection: _Optional[_Union[_events_pb2.CandidateReturned, _Mapping]] = ..., name_theme: _Optional[bool] = ...) -> None: ...

class Check(_message.Message):
    __slots__ = ("candidate", "review", "may_fix", "may_rewrite", "return_repeat", "allow_variants", "max_complexity", "strict_syntax")
    CANDIDATE_FIELD_NUMBER: _ClassVar[int]
    REVIEW_FIELD_NUMBER: _ClassVar[int]
    MAY_FIX_FIELD_NUMBER: _ClassVar[int]
    MAY_REWRITE_FIELD_NUMBER: _ClassVar[int]
    RETURN_REPEAT_FIELD_NUMBER: _ClassVar[int]
    ALLOW_VARIANTS_FIELD_NUMBER: _ClassVar[int]
    MAX_COMPLEXITY_FIELD_NUMBER: _ClassVar[int]
    STRICT_SYNTAX_FIELD_NUMBER: _ClassVar[int]
    candidate: _trials_pb2.Candidate
    review: str
    may_fix: bool
    may_rewrite: bool
    return_repeat: bool
    allow_variants: bool
    max_complexity: float
    strict_syntax: bool
    def __init__(self, candidate: _Optional[_Union[_trials_pb2.Candidate, _Mapping]] = ..., review: _Optional[str] = ..., may_fix: _Optional[bool] = ..., may_rewrite: _Optional[bool] = ..., return_repeat: _Optional[bool] = ..., allow_variants: _Optional[bool] = ..., max_complexity: _Optional[float] = ..., strict_syntax: _Optional[bool] = ...) -> None: ...

class Survey(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Measure(_message.Message):
    __slots__ = ("code",)
    CODE_FIELD_NUMBER: _ClassVar[int]
    code: str
    def __init__(self, code: _Optional[str] = ...) -> None: ...

class Examine(_message.Message):
    __slots__ = ("code", "confirm")
    CODE_FIELD_NUMBER: _ClassVar[int]
    CONFIRM_FIELD_NUMBER: _ClassVar[int]
    code: str
    confirm: bool
    def __init__(self, code: _Optional[str] = ..., confirm: _Optional[bool] = ...) -> None: ...

class Weigh(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Evaluate(_message.Message):
    __slots__ = ("factors", "values")
    FACTORS_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    factors: _containers.RepeatedCompositeFieldContainer[_factors_pb2.Factor]
    values: bool
    def __init__(self, factors: _Optional[_Iterable[_Union[_factors_pb2.Factor, _Mapping]]] = ..., values: _Optional[bool] = ...) -> None: ...
