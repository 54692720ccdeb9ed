from ._mlp import DropoutMLPClassifier as DropoutMLPClassifier
from ._mlp import DropoutMLPRegressor as DropoutMLPRegressor
