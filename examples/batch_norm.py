"""Does batch normalisation make LeNet converge sooner, and bear a larger learning rate?

The same sigmoid LeNet is trained with and without it on 10,000 Fashion-MNIST images.
"""

import argparse

import matplotlib.pyplot as plt
import pandas as pd
from _data import training_and_validation

from sklearn_deepeval import CNNClassifier

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true", help="use a few digits and two epochs")
quick = parser.parse_args().quick

X, y, X_val, y_val = training_and_validation(10_000, quick=quick)
rates = [0.001, 0.01] if quick else [0.001, 0.003, 0.01, 0.03, 0.1, 0.3]
lenet = CNNClassifier(
    channels=(6, 16),
    convs_per_stage=1,
    kernel_size=5,
    padding="same" if quick else "valid",
    activation="sigmoid",
    hidden_layer_sizes=(120, 84),
    max_epochs=2 if quick else 8,
    optimizer="adamw",
    weight_decay=0.01,
    early_stopping=False,
)

figure, (by_epoch, by_rate) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
accuracies = pd.DataFrame(index=pd.Index(rates, name="learning rate"), dtype=float)
for name, batch_norm in ("with BatchNorm", True), ("without", False):
    histories = {}
    for rate in rates:
        lenet.set_params(batch_norm=batch_norm, learning_rate=rate).fit(X, y)
        accuracies.loc[rate, name], histories[rate] = lenet.score(X_val, y_val), lenet.history_
    best = accuracies[name].idxmax()
    by_epoch.plot("epoch", "train_loss", "o-", data=histories[best], label=f"{name}, rate {best}")
    by_rate.semilogx(accuracies[name], "o-", label=name)

print(f"Validation accuracy\n{accuracies.round(3)}")
by_epoch.set(xlabel="epoch", ylabel="training loss", title="Each at its best learning rate")
by_rate.set(xlabel="learning rate", ylabel="validation accuracy", title="After the last epoch")
by_epoch.legend()
by_rate.legend()
figure.savefig("batch_norm.png", dpi=150)
