from .analyzer import analyze as analyze
from .config import AnalysisConfig as AnalysisConfig
from .result import AnalysisResult as AnalysisResult
