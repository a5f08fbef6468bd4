"""An ordinary training script, which knows nothing of this project: a small network on digits."""

import argparse

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--width", type=int, default=64)
parser.add_argument("--epochs", type=int, default=30)
parser.add_argument("--no-scaling", action="store_true")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--scores", help="a file for whether each test image was read correctly")
args = parser.parse_args()

images, digits = load_digits(return_X_y=True)
if not args.no_scaling:
    images = images / 16
train_x, test_x, train_y, test_y = train_test_split(images, digits, random_state=0)

network = MLPClassifier((args.width,), batch_size=32, random_state=args.seed)
for epoch in range(1, args.epochs + 1):
    network.partial_fit(train_x, train_y, classes=range(10))
    correct = network.predict(test_x) == test_y
    print(f"Epoch {epoch}. Loss: {network.loss_:.4f} Test accuracy: {100 * correct.mean():.2f}")

if args.scores:
    np.savetxt(args.scores, 100 * correct, fmt="%d", header="accuracy", comments="")
