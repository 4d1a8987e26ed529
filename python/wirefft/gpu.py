"""Another process's GPU memory, as arrays that CuPy and PyTorch take through DLPack."""

import contextlib
import ctypes
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np

DLPACK_CUDA = 2
LAZY_ENABLE_PEER_ACCESS = 1
capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class IpcHandle(ctypes.Structure):
    _fields_ = (("bytes", ctypes.c_ubyte * 64),)


class Context:
    """A GPU's primary context, which CuPy and PyTorch use too."""

    def __init__(self, bus_address: bytes) -> None:
        self.driver = ctypes.CDLL("libcuda.so.1")
        device, self.handle = ctypes.c_int(), ctypes.c_void_p()
        self.call("cuInit", 0)
        self.call("cuDeviceGetByPCIBusId", ctypes.byref(device), bus_address)
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(self.handle), device)
        self.device = device.value

    def call(self, name: str, *arguments: Any) -> None:
        if status := getattr(self.driver, name)(*arguments):
            raise OSError(f"CUDA error {status} in {name}; is the writer's GPU visible here?")

    @contextlib.contextmanager
    def current(self) -> Iterator[None]:
        self.call("cuCtxPushCurrent_v2", self.handle)
        try:
            yield
        finally:
            self.call("cuCtxPopCurrent_v2", ctypes.byref(ctypes.c_void_p()))

    def synchronize(self) -> None:
        with self.current():
            self.call("cuCtxSynchronize")

    def close_memory(self, address: ctypes.c_void_p) -> None:
        self.synchronize()
        with self.current():
            self.call("cuIpcCloseMemHandle", address)


class GpuMemory:
    """It stays open for as long as any array refers to it."""

    def __init__(self, bus_address: bytes, handle: bytes, size: int) -> None:
        self.context, address = Context(bus_address), ctypes.c_void_p()
        with self.context.current():
            self.context.call(
                "cuIpcOpenMemHandle_v2",
                ctypes.byref(address),
                IpcHandle.from_buffer_copy(handle),
                LAZY_ENABLE_PEER_ACCESS,
            )
        weakref.finalize(self, self.context.close_memory, address).atexit = False
        self._interface = {
            "version": 3,
            "typestr": "|u1",
            "shape": (size,),
            "data": (address.value, False),
        }

    def field(self, dtype: np.dtype[Any], rows: slice, name: str) -> "GpuArray":
        return GpuArray(self, np.asarray(Addresses(self)).view(dtype)[rows][name])


class Addresses:
    """Lets NumPy work out shapes and strides. It must never read what lies there."""

    def __init__(self, memory: GpuMemory) -> None:
        self.memory, self.__array_interface__ = memory, memory._interface


class GpuArray:
    """Give it to `cupy.from_dlpack` or `torch.from_dlpack`, which copy nothing."""

    def __init__(self, memory: GpuMemory, addresses: Any) -> None:
        self._device, self._addresses = memory.context.device, addresses
        self.shape: tuple[int, ...] = addresses.shape
        self.dtype: np.dtype[Any] = addresses.dtype

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise TypeError("these rows are on the GPU; take them with cupy.from_dlpack")

    def __dlpack_device__(self) -> tuple[int, int]:
        return DLPACK_CUDA, self._device

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: Any = None,
        dl_device: Any = None,
        copy: bool | None = None,
    ) -> Any:
        """The rows are complete before they are published, so no stream need wait."""
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("these rows can be lent only where they are, on the GPU")
        capsule = self._addresses.__dlpack__()
        # In a DLTensor, the device follows the pointer to the data.
        at = capsule_pointer(capsule, b"dltensor") + ctypes.sizeof(ctypes.c_void_p)
        (ctypes.c_int32 * 2).from_address(at)[:] = [*self.__dlpack_device__()]
        return capsule
