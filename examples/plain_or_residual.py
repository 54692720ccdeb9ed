"""Does a deep plain network train worse than its residual twin?

Each is trained on 10,000 Fashion-MNIST images, halved to 14×14. A higher *training* loss in the
deeper network is a failure to optimise, and not overfitting.
"""

import argparse

import matplotlib.pyplot as plt
from _data import training_and_validation

from sklearn_deepeval import ResNetClassifier

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true", help="use a few digits and two epochs")
quick = parser.parse_args().quick

X, y, X_val, y_val = training_and_validation(10_000, quick=quick, halve=True)

figure, panels = plt.subplots(1, 2, figsize=(10, 4), sharey=True, layout="constrained")
print("network      training loss  validation accuracy")
for ax, name, residual in zip(panels, ["plain", "residual"], [False, True], strict=True):
    for depth in (8, 14) if quick else (20, 56):
        model = ResNetClassifier(depth, residual=residual, optimizer="adamw", early_stopping=False)
        model.set_params(max_epochs=2 if quick else 5).fit(X, y)
        loss, accuracy = model.loss_curve_[-1], model.score(X_val, y_val)
        print(f"{name:>8} {depth:<3} {loss:13.3f} {accuracy:20.3f}")
        ax.plot("epoch", "train_loss", "o-", data=model.history_, label=f"{depth} layers")
    ax.set(xlabel="epoch", xticks=model.history_["epoch"], title=name)
    ax.legend()
panels[0].set(ylabel="training loss", ylim=(0, None))
figure.savefig("plain_or_residual.png", dpi=150)
