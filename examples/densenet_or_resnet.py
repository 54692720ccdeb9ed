"""For a given number of parameters, is a DenseNet more accurate than a ResNet?

Three depths of each are trained on 8,000 Fashion-MNIST images, halved to 14×14.
"""

import argparse

import matplotlib.pyplot as plt
import numpy as np
from _data import training_and_validation

from sklearn_deepeval import DenseNetClassifier, ResNetClassifier

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true", help="use a few digits and two epochs")
quick = parser.parse_args().quick

X, y, X_val, y_val = training_and_validation(8000, quick=quick, halve=True)
families = {
    "ResNet": (ResNetClassifier, [8, 14, 20]),
    "DenseNet": (DenseNetClassifier, [16, 28, 40]),
}

figure, ax = plt.subplots(figsize=(6.4, 4), layout="constrained")
print("network      parameters  validation error")
for name, (family, depths) in families.items():
    sizes, errors = [], []
    for depth in depths[:1] if quick else depths:
        model = family(depth, max_epochs=2 if quick else 6, early_stopping=False).fit(X, y)
        sizes.append(model.n_parameters_)
        errors.append(1 - model.score(X_val, y_val))
        print(f"{name:>8}-{depth:<3} {sizes[-1]:10,} {errors[-1]:17.3f}")
        ax.annotate(depth, (sizes[-1], errors[-1]), xytext=(5, 5), textcoords="offset points")
    standard_errors = np.sqrt(np.multiply(errors, 1 - np.array(errors)) / len(y_val))
    ax.errorbar(sizes, errors, standard_errors, marker="o", capsize=3, label=name)
ax.set(xlabel="parameters (labels are depths)", ylabel="validation error ± 1 standard error")
ax.xaxis.set_major_formatter("{x:,.0f}")
ax.legend()
figure.savefig("densenet_or_resnet.png", dpi=150)
