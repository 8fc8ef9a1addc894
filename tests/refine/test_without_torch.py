import subprocess
import sys

# A None in sys.modules is how Python marks a module as absent.
SCRIPT = """
import sys
sys.modules["torch"] = None
import importlib, tracker
for module in ("tracker.refine", "tracker.refine.stage", "tracker.spectral.torch_backend"):
    try:
        importlib.import_module(module)
    except tracker.InputError as error:
        print(error)
"""


def test_asking_for_refinement_gives_the_install_command():
    output = subprocess.check_output([sys.executable, "-c", SCRIPT], text=True)
    assert output.count('pip install ".[refine]"') == 3
