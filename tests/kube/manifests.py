"""The examples, as kustomize builds them."""

import subprocess

import yaml

from tests.kube.node import kubectl
from tests.lab import ROOT

EXAMPLES = ROOT / "examples/kubernetes"


def built(folder):
    text = subprocess.check_output([kubectl(), "kustomize", folder], text=True)
    return list(yaml.safe_load_all(text))
