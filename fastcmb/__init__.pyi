from . import datasets as datasets
from . import spark as spark
from .evaluation.comparison import evaluate as evaluate
from .evaluation.comparison import evaluate_saved as evaluate_saved
from .evaluation.cross_validation import cross_validate as cross_validate
from .evaluation.curve import Curve as Curve
from .evaluation.decisions import Rule as Rule
from .evaluation.leaks import check_leaks as check_leaks
from .files.options import ReadOptions as ReadOptions
from .jobs.evaluating import evaluate_file as evaluate_file
from .jobs.fitting import fit_file as fit_file
from .jobs.scoring import BrokenFeedError as BrokenFeedError
from .jobs.scoring import score_file as score_file
from .learners.cmb.classifier import CMBClassifier as CMBClassifier
from .learners.scorecard.classifier import ScorecardClassifier as ScorecardClassifier
from .methods.powell import PowellVotingClassifier as PowellVotingClassifier
from .methods.response_encoding import ResponseEncoder as ResponseEncoder
from .methods.stacking import BootstrapStackingClassifier as BootstrapStackingClassifier
from .methods.subset_voting import SubsetVotingClassifier as SubsetVotingClassifier
from .methods.tsne_svm import TSNESVMClassifier as TSNESVMClassifier
from .methods.xmcnn import XmCNNClassifier as XmCNNClassifier
from .report import plots as plots
from .report.page import write_report as write_report
from .scaling.profile import profile_scaling as profile_scaling
from .table.vote_table import VoteTable as VoteTable
from .table.vote_table import load as load

__version__: str
