"""The networks as a torch user would write them from the papers, for skorch to train."""

import torch
from torch import nn
from torch.nn import functional as F


def conv(n_in, n_out, size, stride=1):
    return nn.Conv2d(n_in, n_out, size, stride, size // 2, bias=False)


def cnn(n_channels=1, side=28, n_classes=10):
    layers = []
    for width in 32, 64, 128:
        for _ in range(2):
            layers += [conv(n_channels, width, 3), nn.BatchNorm2d(width), nn.ReLU(inplace=True)]
            n_channels = width
        layers.append(nn.MaxPool2d(2, ceil_mode=True))
        side = (side + 1) // 2
    hidden = [nn.Linear(128 * side**2, 128, bias=False), nn.BatchNorm1d(128), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers, nn.Flatten(), *hidden, nn.Linear(128, n_classes))


class Residual(nn.Module):
    def __init__(self, n_in, n_out, stride):
        super().__init__()
        self.conv1, self.norm1 = conv(n_in, n_out, 3, stride), nn.BatchNorm2d(n_out)
        self.conv2, self.norm2 = conv(n_out, n_out, 3), nn.BatchNorm2d(n_out)
        self.shortcut = nn.Sequential()
        if stride > 1:
            self.shortcut.extend([conv(n_in, n_out, 1, stride), nn.BatchNorm2d(n_out)])

    def forward(self, x):
        branch = self.norm2(self.conv2(F.relu(self.norm1(self.conv1(x)), inplace=True)))
        return F.relu(branch + self.shortcut(x), inplace=True)


def resnet20(n_channels=1, side=28, n_classes=10):
    layers, n_in = [conv(n_channels, 16, 3), nn.BatchNorm2d(16), nn.ReLU(inplace=True)], 16
    for width in 16, 16, 16, 32, 32, 32, 64, 64, 64:
        layers.append(Residual(n_in, width, stride=width // n_in))
        n_in = width
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, n_classes))


def preactivated(n_in, n_out, size):
    return [nn.BatchNorm2d(n_in), nn.ReLU(inplace=True), conv(n_in, n_out, size)]


class Dense(nn.Sequential):
    def forward(self, x):
        return torch.cat([x, super().forward(x)], 1)


def densenet40(n_channels=1, side=28, n_classes=10):
    layers, width = [conv(n_channels, 24, 3)], 24
    for block in range(3):
        for _ in range(6):
            layers.append(Dense(*preactivated(width, 48, 1), *preactivated(48, 12, 3)))
            width += 12
        if block < 2:
            layers += [*preactivated(width, width // 2, 1), nn.AvgPool2d(2, ceil_mode=True)]
            width //= 2
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, n_classes)]
    return nn.Sequential(*layers, nn.BatchNorm2d(width), nn.ReLU(inplace=True), *head)


class Recurrent(nn.Module):
    def __init__(self, cell, n_channels, n_outputs, hidden_size=64, bidirectional=False):
        super().__init__()
        kind = {"gru": nn.GRU, "lstm": nn.LSTM}[cell]
        self.rnn = kind(n_channels, hidden_size, 2, batch_first=True, bidirectional=bidirectional)
        self.output = nn.Linear(hidden_size * (1 + bidirectional), n_outputs)

    def forward(self, x):
        state = self.rnn(x)[1]
        hidden = state[0] if isinstance(state, tuple) else state
        return self.output(torch.cat(tuple(hidden[-1 - self.rnn.bidirectional :]), 1))
