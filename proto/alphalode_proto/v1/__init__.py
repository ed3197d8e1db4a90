"""Every message, under one name: `from alphalode_proto import v1 as pb`."""

from alphalode_proto.v1.api_pb2 import *
from alphalode_proto.v1.data_pb2 import *
from alphalode_proto.v1.decision_pb2 import *
from alphalode_proto.v1.events_pb2 import *
from alphalode_proto.v1.evolution_pb2 import *
from alphalode_proto.v1.evolution_tasks_pb2 import *
from alphalode_proto.v1.factors_pb2 import *
from alphalode_proto.v1.memory_pb2 import *
from alphalode_proto.v1.orders_pb2 import *
from alphalode_proto.v1.profile_pb2 import *
from alphalode_proto.v1.requests_pb2 import *
from alphalode_proto.v1.trials_pb2 import *
