"""How much dropout do handwritten digits need?

Training rows fit each rate, validation folds choose one, and the test rows are used once.
"""

import argparse

import pandas as pd
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV, train_test_split

from sklearn_deepeval import DropoutMLPClassifier, diagnose, fused, plot_search

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true", help="use few rows and epochs")
quick = parser.parse_args().quick

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(
    X, y, train_size=300 if quick else 0.75, stratify=y, random_state=0
)

network = DropoutMLPClassifier(max_epochs=5 if quick else "auto", random_state=0)
rates = {"dropout": [0, 0.1, 0.2, 0.3, 0.4, 0.5]}
search = GridSearchCV(network, rates, cv=5, return_train_score=True)
with fused():
    search.fit(X_train, y_train)

errors = {
    "dropout": search.cv_results_["param_dropout"],
    "training error": 1 - search.cv_results_["mean_train_score"],
    "validation error": 1 - search.cv_results_["mean_test_score"],
}
print(pd.DataFrame(errors).round(4).to_string(index=False))
print(f"\nWinner: dropout={search.best_params_['dropout']}")
print(f"Its one test score: accuracy {search.score(X_test, y_test):.4f}\n", flush=True)
plot_search(search).figure.savefig("dropout_search.png", dpi=120)

diagnosis = diagnose(search.best_estimator_, X_train, y_train, remedies=[] if quick else "auto")
diagnosis.to_html("dropout_search.html")
print(f"Diagnosis: {diagnosis.verdict}. The report is in dropout_search.html.")
