#include "gpu.h"

#include <dlfcn.h>
#include <string.h>

enum {
    LAZY_ENABLE_PEER_ACCESS = 1
};

struct ipc_handle {
    uint8_t bytes[SHM_HANDLE_BYTES];
};

/* Whether a function of the driver, with these types of parameters, succeeds. */
#define CALL(memory, name, parameters, ...)                                                        \
    (((int(*) parameters)dlsym((memory)->driver, name))(__VA_ARGS__) == 0)

static void pop_context(const struct gpu_memory *memory)
{
    void *context;
    (void)CALL(memory, "cuCtxPopCurrent_v2", (void **), &context);
}

/* The primary context is the one that the CUDA runtime uses too. */
bool gpu_memory_open(struct gpu_memory *memory, const struct shm_device *shared)
{
    char bus_address[sizeof(shared->bus_address) + 1] = "";
    struct ipc_handle handle;
    memcpy(bus_address, shared->bus_address, sizeof(shared->bus_address));
    memcpy(&handle, shared->handle, sizeof(handle));
    *memory = (struct gpu_memory){dlopen("libcuda.so.1", RTLD_NOW | RTLD_NODELETE)};
    if (memory->driver && dlsym(memory->driver, "cuIpcOpenMemHandle_v2") &&
        CALL(memory, "cuInit", (unsigned), 0) &&
        CALL(memory, "cuDeviceGetByPCIBusId", (int *, const char *), &memory->device,
             bus_address) &&
        CALL(memory, "cuDevicePrimaryCtxRetain", (void **, int), &memory->context,
             memory->device) &&
        CALL(memory, "cuCtxPushCurrent_v2", (void *), memory->context)) {
        if (!CALL(memory, "cuIpcOpenMemHandle_v2", (const uint8_t **, struct ipc_handle, unsigned),
                  &memory->rows, handle, LAZY_ENABLE_PEER_ACCESS))
            memory->rows = NULL;
        pop_context(memory);
    }
    if (!memory->rows)
        gpu_memory_close(memory);
    return memory->rows;
}

void gpu_memory_await(const struct gpu_memory *memory)
{
    if (memory->rows && CALL(memory, "cuCtxPushCurrent_v2", (void *), memory->context)) {
        (void)CALL(memory, "cuCtxSynchronize", (void), );
        pop_context(memory);
    }
}

void gpu_memory_close(struct gpu_memory *memory)
{
    gpu_memory_await(memory);
    if (memory->rows && CALL(memory, "cuCtxPushCurrent_v2", (void *), memory->context)) {
        (void)CALL(memory, "cuIpcCloseMemHandle", (const uint8_t *), memory->rows);
        pop_context(memory);
    }
    if (memory->context)
        (void)CALL(memory, "cuDevicePrimaryCtxRelease_v2", (int), memory->device);
    if (memory->driver)
        dlclose(memory->driver);
    *memory = (struct gpu_memory){0};
}
