"""MLP, CNN, ResNet or DenseNet: which should classify these images?

One search fits each on 5,000 Fashion-MNIST images, and chooses on 2,000 validation images. Only
the winner meets the test images, once.
"""

import argparse

import matplotlib.pyplot as plt
import numpy as np
from _data import fashion_mnist
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

import sklearn_deepeval as de

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true", help="use a few digits and two epochs")
quick = parser.parse_args().quick

if quick:
    digits, labels = load_digits(return_X_y=True)
    X, y, X_test, y_test = digits[:192], labels[:192], digits[-64:], labels[-64:]
else:
    X, y, X_test, y_test = fashion_mnist()
    X, y, X_test = X[:7000].reshape(7000, -1), y[:7000], X_test.reshape(len(X_test), -1)
training, validation = np.split(np.arange(len(X)), [5 * len(X) // 7])

brief = {"max_epochs": 2 if quick else 5, "early_stopping": False}
networks = {  # All of them read flat rows.
    "MLP": de.DropoutMLPClassifier(max_epochs=2 if quick else "auto"),
    "CNN": de.CNNClassifier(**brief),
    "ResNet-14": de.ResNetClassifier(14, **brief),
    "DenseNet-22": de.DenseNetClassifier(22, **brief),
}
search = GridSearchCV(
    Pipeline([("network", networks["MLP"])]),
    {"network": list(networks.values())},
    cv=[(training, validation)],
)
with de.fused():
    search.fit(X, y)

accuracies, winner = search.cv_results_["mean_test_score"], list(networks)[search.best_index_]
for name, accuracy in zip(networks, accuracies, strict=True):
    print(f"{name:<12} validation accuracy {accuracy:.3f}")
tested = search.score(X_test, y_test)
print(f"\nThe {winner}, refitted on all {len(X):,} images, has a test accuracy of {tested:.3f}.")


def margin(accuracy, n_rows):
    return 1.96 * np.sqrt(accuracy * (1 - accuracy) / n_rows)


figure, ax = plt.subplots(figsize=(6.4, 3), layout="constrained")
margins = margin(accuracies, len(validation))
ax.errorbar(accuracies, list(networks), xerr=margins, fmt="o", label="validation")
ax.errorbar(tested, f"{winner}, refitted", xerr=margin(tested, len(y_test)), fmt="s", label="test")
ax.set(xlabel="accuracy, with a 95% interval")
ax.invert_yaxis()
ax.legend()
figure.savefig("choose_image_network.png", dpi=150)
