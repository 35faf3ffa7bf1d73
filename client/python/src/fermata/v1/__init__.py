"""The API's messages. Their `.proto` files are the reference."""

from .application_pb2 import *
from .cluster_pb2 import *
from .instance_pb2 import *
from .message_pb2 import *
from .operator_pb2 import *
from .tracking_pb2 import *
from .worker_pb2 import *
