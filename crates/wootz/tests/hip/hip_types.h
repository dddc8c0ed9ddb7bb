// As much of hip_runtime_api.h's types as the stand-in needs.
#include <cstddef>

enum hipError_t {
    hipSuccess = 0,
    hipErrorInvalidValue = 1,
    hipErrorOutOfMemory = 2,
    hipErrorInvalidDevice = 101,
    hipErrorNoBinaryForGpu = 209,
    hipErrorInvalidHandle = 400,
    hipErrorNotFound = 500,
    hipErrorNotReady = 600,
};

enum hipDeviceAttribute_t {
    hipDeviceAttributeMultiprocessorCount = 63,
    hipDeviceAttributeMaxSharedMemoryPerBlock = 74,
};

enum hipStreamCaptureMode { hipStreamCaptureModeRelaxed = 2 };

constexpr unsigned hipStreamNonBlocking = 1, hipEventDefault = 0;

struct alignas(8) hipDeviceProp_tR0600 {
    char name[256], between[904], gcnArchName[256], rest[56];
};

using hipDeviceptr_t = void*;
using hipStream_t = struct ihipStream_t*;
using hipEvent_t = struct ihipEvent_t*;
using hipGraph_t = struct ihipGraph*;
using hipGraphExec_t = struct hipGraphExec*;
using hipModule_t = struct ihipModule_t*;
using hipFunction_t = struct ihipModuleSymbol_t*;
