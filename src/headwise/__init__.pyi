from .analysis.analyzer import analyze as analyze
from .analysis.events.live import EventDetector as EventDetector
from .errors import BatchError as BatchError
from .errors import HeadwiseError as HeadwiseError
from .errors import InputError as InputError
from .errors import MediaError as MediaError
from .errors import ModelError as ModelError
from .errors import UsageError as UsageError
from .estimator import Estimator as Estimator
from .evaluation.evaluator import evaluate as evaluate
from .export.dataframe import to_dataframe as to_dataframe
from .geometry import Frame as Frame
from .geometry import Heads as Heads
from .io.tables.poses import read_table as read_table
from .onnx_export import export_onnx as export_onnx
from .pipeline import estimate as estimate
from .tracking import Tracker as Tracker
from .training import train as train

__version__: str
