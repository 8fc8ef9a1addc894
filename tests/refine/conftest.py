from importlib.util import find_spec

import pytest

if find_spec("torch") is None:
    collect_ignore_glob = ["test_[!w]*.py"]  # test_without_torch.py alone runs without it
else:
    import torch

    @pytest.fixture(autouse=True)
    def one_thread():
        """These tensors are small, so more threads only wait on each other."""
        before = torch.get_num_threads()
        torch.set_num_threads(1)
        yield
        torch.set_num_threads(before)

    NEEDS_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

    @pytest.fixture(params=["cpu", pytest.param("cuda", marks=NEEDS_GPU)])
    def device(request):
        return request.param
