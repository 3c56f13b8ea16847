from .analyzer import analyze as analyze
from .config import AnalysisConfig as AnalysisConfig
from .events.live import EventDetector as EventDetector
from .events.live import LiveEvent as LiveEvent
from .result import AnalysisResult as AnalysisResult
