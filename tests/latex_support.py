"""Evaluates the LaTeX of a report. Each index is an axis, so a sum is a sum along that axis."""

import re

import numpy as np

INDICES = "ijktg"
NORMS = [
    (r"\\\|\\theta\\\|_1", r"\\sum_j |\\theta_j|"),
    (r"\\sqrt\{\|g\|\}", r"\\sqrt{\\sum_j G_{gj}}"),
    (r"\\\|(\(.*\))_\{j \\in g\}\\\|_2", r"\\sqrt{\\sum_j G_{gj}\1^2}"),
    (r"\\\|(\(.*\))_\{j \\in g, k\}\\\|_2", r"\\sqrt{\\sum_{j,k} G_{gj}\1^2}"),
    (r"\\\|D(\(.*\))_j\\\|_1", r"\\sum_g |\\sum_j D_{gj}\1|"),
    (r"\|(.*?)\|", r"\\abs(\1)"),
    (r"\\mathrm\{sign\}", r"\\sign"),
]


class Sheet:
    def __init__(self, **numbers):
        self.symbols = {name: ("", value) for name, value in numbers.items()}
        self.functions = {
            "log": lambda x: np.log(np.where(x > 0, x, 1e-300)),
            "max": np.maximum,
            "min": np.minimum,
            "abs": np.abs,
            "sign": np.sign,
            "sqrt": np.sqrt,
        }

    def let(self, name, indices, value):
        ordered = np.einsum(f"{indices}->{''.join(sorted(indices, key=INDICES.index))}", value)
        absent = [axis for axis, index in enumerate(INDICES) if index not in indices]
        self.symbols[name] = indices, np.expand_dims(ordered, absent)
        return self

    def define(self, equation):
        left, right = equation.split("=")
        [(name, indices)] = self._tokens(left)
        self.symbols[name] = indices, self.value(right)

    def value(self, latex):
        for pattern, plain in NORMS:
            latex = re.sub(pattern, plain, latex)
        self.left = [*self._tokens(latex.replace(r"\,", " ")), ("}", "")]
        value = self._sum()
        assert len(self.left) == 1
        return np.asarray(value)

    def _tokens(self, latex):
        found = re.findall(r"(\\[a-z]+|\d+|\S)(?:_(\{.*?\}|\w))?", latex)
        return [(name.lstrip("\\"), re.sub("[^a-z]", "", indices)) for name, indices in found]

    def _sum(self):
        total = 0.0 if self.left[0][0] == "-" else self._product()
        while self.left[0][0] in ("+", "-"):
            total = total + int(self.left.pop(0)[0] + "1") * self._product()
        return total

    def _product(self):
        product = 1.0
        while self.left[0][0] not in ("+", "-", ")", "}", ","):
            factor = self._factor()
            if self.left[0][0] == "^":
                self.left.pop(0)
                factor = factor ** self._factor()
            product = product * factor
        return product

    def _arguments(self):
        arguments = []
        while self.left.pop(0)[0] in ("(", "{", ","):
            arguments.append(self._sum())
        return arguments

    def _factor(self):
        if self.left[0][0] in ("(", "{"):
            return self._arguments()[0]
        name, indices = self.left.pop(0)
        if name == "sum":
            return self._product().sum(tuple(map(INDICES.index, indices)), keepdims=True)
        if name == "frac":
            return self._factor() / self._factor()
        if name in self.functions:
            return self.functions[name](*self._arguments())
        if name.isdigit() or name == "e":
            return np.e if name == "e" else float(name)
        assert self.symbols[name][0] == indices
        return self.symbols[name][1]
