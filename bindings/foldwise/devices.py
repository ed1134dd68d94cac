"""Finding a GPU. Nothing touches CUDA until one of these is called."""

from functools import cache
from importlib.util import find_spec

from foldwise.errors import InputError
from foldwise_engine.executor import Backend

_INSTALL = "Install it with: pip install 'foldwise[cuda]'"


def _refuse(need: str, way_out: str) -> InputError:
    return InputError(f"The CUDA backend needs {need}. {way_out}. Or use the 'cpu' backend.")


def list_devices() -> list[str]:
    """Describe the GPUs, of which the backend uses the first, or say why none can be used."""
    from numba import config

    if config.ENABLE_CUDASIM:
        return ["Numba's simulator, which is only for tests"]
    if find_spec("numba_cuda") is None:
        raise _refuse("the numba-cuda package", _INSTALL)
    try:
        from numba import cuda
        from numba.cuda.cudadrv import nvvm
    except Exception as error:  # A NumPy that is too new breaks it in more than one way.
        raise _refuse(f"numba-cuda, which fails to load ({error})", _INSTALL) from error
    if not nvvm.is_available():
        raise _refuse("NVIDIA's compiler library, NVVM", _INSTALL)
    if not (cuda.is_available() and len(cuda.gpus)):
        raise _refuse(
            "an NVIDIA GPU and its driver, and found none",
            "Install a driver for CUDA 12 or later, and check nvidia-smi and CUDA_VISIBLE_DEVICES",
        )
    descriptions = []
    for gpu in cuda.gpus:
        name = gpu.name.decode() if isinstance(gpu.name, bytes) else gpu.name
        descriptions.append("{}, compute capability {}.{}".format(name, *gpu.compute_capability))
    return descriptions


@cache
def cuda_backend() -> Backend:
    """The backend that runs SVMs on the first GPU. It never falls back to the CPU unasked."""
    list_devices()
    from foldwise_engine.cuda.backend import run_on_device

    return run_on_device
