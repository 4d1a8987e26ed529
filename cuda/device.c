#include "device.h"

#include "engine/transfer.h"
#include "kernels.h"
#include "status.h"

#include <dlfcn.h>
#include <stdio.h>

static int count_devices(int *count, struct error *err)
{
    int driver = 0;
    cudaError_t status = cudaGetDeviceCount(count);
    cudaDriverGetVersion(&driver);
    if (status == cudaErrorStubLibrary || (status != cudaSuccess && !driver))
        return error_set(err, "no NVIDIA driver is installed");
    if (status == cudaErrorInsufficientDriver)
        return error_set(err, "the NVIDIA driver supports CUDA %d.%d, and this build needs %d",
                         driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000);
    return status_cuda(status, "cudaGetDeviceCount", err);
}

int device_open(struct device *device, const struct compute_config *compute, struct error *err)
{
    int count = 0;
    if (count_devices(&count, err) < 0)
        return -1;
    device->number = (int)compute->device;
    if (device->number >= count)
        return error_usage(err, "compute.device is %d, but this host's CUDA devices are 0 to %d",
                           device->number, count - 1);

    struct cudaDeviceProp properties;
    TRY_CUDA(cudaGetDeviceProperties, &properties, device->number);
    TRY_CUDA(cudaSetDevice, device->number);
    snprintf(device->name, sizeof(device->name), "%s", properties.name);
    snprintf(device->bus_address, sizeof(device->bus_address), "%04x:%02x:%02x.0",
             properties.pciDomainID, properties.pciBusID, properties.pciDeviceID);
    /* cudaDeviceProp has this only from CUDA 12 on. */
    int can_register;
    TRY_CUDA(cudaDeviceGetAttribute, &can_register, cudaDevAttrHostRegisterSupported,
             device->number);
    device->can_register = can_register && properties.canUseHostPointerForRegisteredMem;
    device->memory_bytes = properties.totalGlobalMem;
    device->is_integrated = properties.integrated;
    cudaError_t status = kernel_load_place();
    if (status != cudaSuccess)
        return error_set(err, "this build cannot run on the %s (compute capability %d.%d): %s",
                         device->name, properties.major, properties.minor,
                         cudaGetErrorString(status));

    struct device_caps caps = {
        .name = device->name,
        .can_map = properties.canMapHostMemory && properties.unifiedAddressing,
        .shares_memory = properties.integrated,
    };
    return transfer_choose(compute, &caps, &device->is_mapped, err);
}

int device_allocate(uint8_t **memory, size_t bytes, struct error *err)
{
    *memory = NULL;
    TRY_CUDA(cudaMalloc, (void **)memory, bytes);
    TRY_CUDA(cudaMemset, *memory, 0, bytes);
    return status_cuda(cudaStreamSynchronize(0), "cudaMemset", err);
}

int device_copy(void *target, const void *source, size_t bytes, struct error *err)
{
    TRY_CUDA(cudaMemcpy, target, source, bytes, cudaMemcpyHostToDevice);
    /* A copy from pageable memory may return before it completes. */
    return status_cuda(cudaStreamSynchronize(0), "cudaMemcpy", err);
}

/* The runtime has no calls for contexts. Linking to the driver would keep the module from loading,
 * and from saying what is wrong, on a host without one. */
static void *find_driver_call(const char *name)
{
    return dlsym(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), name);
}

void *device_enter_new_context(void)
{
    int (*get_device)(int *device) = find_driver_call("cuCtxGetDevice");
    int (*create)(void **context, unsigned flags, int device) = find_driver_call("cuCtxCreate_v2");
    int device;
    void *context;
    return get_device(&device) == 0 && create(&context, 0, device) == 0 ? context : NULL;
}

void device_leave_context(void *context)
{
    int (*destroy)(void *context) = find_driver_call("cuCtxDestroy_v2");
    destroy(context);
}
