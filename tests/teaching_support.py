"""Small problems, and a reader for the pages that reports and Jupyter show."""

import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

import cvxpy as cp
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import workbench as wb

AWKWARD_NAMES = ["<b>", "$x_1$", r"$\frac{$", "_hidden", "a & b", "温度"]


class Huber(wb.Estimator):
    def declare(self, theta, residual, penalty):
        loss = self.weights @ cp.huber(residual)
        return cp.Problem(cp.Minimize(loss + penalty * self.l1(theta)))


def regression(n=30, d=8, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, d)) + 1
    return X, X[:, :3] @ [2.0, -1.5, 1.0] + 0.3 * random.normal(size=n) + 4


def awkward_table():
    X, _ = regression(d=len(AWKWARD_NAMES))
    y = X @ np.arange(1, 7) + np.random.default_rng(1).normal(size=len(X))
    return pd.DataFrame(X, columns=AWKWARD_NAMES), y


def new_axes():
    return Figure(layout="constrained").add_subplot()


class Page(HTMLParser):
    """A page's tags, its text, the addresses that it refers to, and its figures' text."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.addresses, self.figures = set(), "", [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        for name, value in attributes:
            if name == "src" and value.startswith("data:image/svg+xml;base64,"):
                svg = ElementTree.fromstring(base64.b64decode(value.split(",")[1]))
                self.figures.append(["".join(t.itertext()) for t in svg.findall(".//{*}text")])
            elif name in ("src", "href"):
                self.addresses.append(value)

    def handle_data(self, data):
        self.text += data
