"""Can a network tell my photos apart, and which does it get wrong?

Pass a folder that holds a folder of photos for each class. Without one, the script makes such a
folder from 300 of Fashion-MNIST's shoes. It writes photos.html, which shows the mistakes.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from _data import training_and_validation
from PIL import Image
from sklearn.model_selection import GridSearchCV

import sklearn_deepeval as de

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", nargs="?")
parser.add_argument("--quick", action="store_true", help="use a few small pictures")
arguments = parser.parse_args()


def save_samples(folder):
    images, labels, _, _ = training_and_validation(1000, quick=arguments.quick)
    names = {5: "5", 7: "7", 9: "9"} if arguments.quick else {5: "sandal", 7: "sneaker", 9: "boot"}
    for label, name in names.items():
        Path(folder, name).mkdir()
        for i, image in enumerate(images[labels == label]):
            pixels = (255 / images.max() * image).astype(np.uint8)
            Image.fromarray(pixels).save(Path(folder, name, f"{i}.png"))
    return folder


with TemporaryDirectory() as samples:
    X, y = de.load_image_folder(arguments.folder or save_samples(samples))
    network = de.ResNetClassifier(18, pretrained=True, image_size=32 if arguments.quick else None)
    search = GridSearchCV(network, {"dropout": [0, 0.2, 0.5]}, cv=5)
    result = de.evaluate(search, X, y)
    print(result)
    result.to_html("photos.html")
