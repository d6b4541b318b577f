"""The package's structure: imports go one way, and each secret has one home."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

import bayes_estimators

PACKAGE = Path(bayes_estimators.__file__).parent
# Each imports only from those before it, and from the files at the top of the package.
LAYERS = [
    *("runtime", "data", "priors", "families", "terms", "diagnostics", "sampler", "model"),
    *("posterior", "estimators", "inspection", "plots"),
]


def sources(*layers):
    return {path: path.read_text() for name in layers for path in (PACKAGE / name).rglob("*.py")}


def imported_layers(layer):
    text = "".join(sources(layer).values())
    return set(re.findall(r"(?:from|import) bayes_estimators\.(\w+)", text)) & set(LAYERS)


def test_imports_go_one_way():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(LAYERS)
    for position, layer in enumerate(LAYERS):
        assert imported_layers(layer) <= set(LAYERS[: position + 1]), layer


def test_the_sampler_knows_no_model():
    assert imported_layers("sampler") == {"runtime", "diagnostics", "sampler"}


def test_only_the_runtime_reaches_into_tensorflow_or_the_process():
    pattern = r"(import|from) tensorflow|tensorflow\.python|compat\.v1|os\.environ|threadpoolctl"
    assert [path for path, text in sources(*LAYERS[1:]).items() if re.search(pattern, text)] == []


def test_inspection_and_plots_read_only_their_own_private_attributes():
    for path, text in sources("inspection", "plots").items():
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Attribute) and re.match(r"_(?!_|replace$)", node.attr):
                assert ast.unparse(node.value) == "self", f"{path}:{node.lineno}"


@pytest.mark.slow
def test_mypy_catches_wrong_fields_and_wrong_arrays(tmp_path):
    pytest.importorskip("mypy")
    lines = [
        "import bayes_estimators as be",
        "from bayes_estimators.arrays import Array, Indices, Tensor",
        "def use(model: be.BayesianLogisticClassifier, index: Indices, tensor: Tensor) -> None:",
        "    model.posterior_.description.terms[0].scale.sum()",
        "    model.posterior_.description.terms[0].scales  # wrong",
        "    model.diagnostics_.r_hat  # wrong",
        "    be.unwrap(model)[0].posterior_.draw  # wrong",
        "    model.coeff_  # wrong",
        "    values: Array = index  # wrong",
        "    tensor.mean()  # wrong",
    ]
    (tmp_path / "use.py").write_text("\n".join(lines))
    command = [sys.executable, "-m", "mypy", str(tmp_path / "use.py")]
    output = subprocess.run(command, capture_output=True, text=True, cwd=PACKAGE.parent).stdout
    wrong = [str(number) for number, line in enumerate(lines, 1) if "wrong" in line]
    assert re.findall(r"use\.py:(\d+): error", output) == wrong, output
