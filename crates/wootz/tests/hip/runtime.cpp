// Stands in for libamdhip64. It refuses what HIP would refuse, and is as lazy as HIP may be: queued
// work runs only when its stream is waited for, and memory is garbage outside its lifetime.
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>

#include "hip_types.h"

using Work = std::deque<std::function<void()>>;
struct ihipStream_t { int device; Work work; bool is_captured = false; };
struct ihipGraph { int device; Work work; };
struct hipGraphExec { int device; Work work; };
struct ihipEvent_t { int device; hipStream_t stream = nullptr; int time = -1; };
struct ihipModuleSymbol_t { int device; std::string architecture, text, entry; };
struct ihipModule_t { int device; ihipModuleSymbol_t kernel; };

// The test runs kernels. `prepare` copies the parameter, and `run` takes what it returns.
using Prepare = void* (*)(const char* architecture, const char* text, const char* entry, unsigned blocks, unsigned threads, unsigned shared, const void* parameter);
using Run = void (*)(void* launch);

namespace {

struct Card { const char *name, *architecture; int multiprocessors; };
const Card CARDS[] = {
    {"Stand-in Instinct", "gfx942:sramecc+:xnack-", 3},
    {"Stand-in Radeon", "gfx1100", 2},
    {"Stand-in from the future", "gfx1399", 2},
};
constexpr int DEVICES = 3;
constexpr size_t MEMORY_BYTES = 1 << 30, SHARED_BYTES = 64 << 10;

struct Block { int device; size_t bytes; };

std::mutex lock;
thread_local int current = 0;
thread_local hipError_t last_error = hipSuccess;
ihipStream_t default_streams[DEVICES] = {{0}, {1}, {2}};
std::set<hipStream_t> streams;
std::set<hipEvent_t> events;
std::set<hipGraph_t> graphs;
std::set<hipGraphExec_t> replays;
std::set<hipModule_t> modules;
std::set<hipFunction_t> functions;
std::map<const char*, Block> blocks;
// Each kernel takes one millisecond.
int kernels_run = 0, replays_queued = 0;
std::string misuses, doomed_call;
Prepare prepare;
Run run;

// A call that fails this way was wrong to make, so the test hears of it even if the error is dropped.
#define REQUIRE(condition, error) \
    if (!(condition)) return misuses += std::string(__func__) + ": " #condition "\n", last_error = error

#define ENTER()                                  \
    std::lock_guard<std::mutex> guard(lock);     \
    if (doomed_call == __func__) return doomed_call = "", last_error = hipErrorInvalidValue

#define ENTER_STREAM(stream)                                    \
    ENTER();                                                    \
    if (!stream) stream = &default_streams[current];            \
    else REQUIRE(is_here(streams, stream), hipErrorInvalidHandle)

template <class Handle> bool is_here(const std::set<Handle>& live, Handle handle) { return live.count(handle) && handle->device == current; }

bool is_device_memory(const void* start, size_t bytes) {
    auto first = static_cast<const char*>(start);
    auto after = blocks.upper_bound(first);
    if (after == blocks.begin()) return false;
    auto& [base, block] = *--after;
    return block.device == current && first + bytes <= base + block.bytes;
}

void drain(hipStream_t stream) {
    for (; !stream->work.empty(); stream->work.pop_front()) stream->work.front()();
}

hipError_t copy(void* to, bool to_device, const void* from, bool from_device, size_t bytes, hipStream_t stream) {
    ENTER_STREAM(stream);
    REQUIRE(is_device_memory(to, bytes) == to_device && is_device_memory(from, bytes) == from_device, hipErrorInvalidValue);
    stream->work.push_back([=] { memcpy(to, from, bytes); });
    return hipSuccess;
}

}  // namespace

extern "C" {

void stand_in_connect(Prepare new_prepare, Run new_run) { prepare = new_prepare, run = new_run; }
void stand_in_doom(const char* call) { doomed_call = call; }
int stand_in_kernels_run() { return kernels_run; }
int stand_in_replays_queued() { return replays_queued; }
int stand_in_modules() { return modules.size(); }

// Every misuse since the last report, and all that is still alive but modules.
const char* stand_in_report() {
    static std::string report;
    report = std::move(misuses), misuses = "";
    if (size_t count = streams.size() + events.size() + graphs.size() + replays.size() + blocks.size()) report += std::to_string(count) + " objects leaked";
    return report.c_str();
}

hipError_t hipInit(unsigned flags) {
    ENTER();
    REQUIRE(flags == 0, hipErrorInvalidValue);
    return hipSuccess;
}

hipError_t hipRuntimeGetVersion(int* version) { return *version = 70125424, hipSuccess; }
hipError_t hipGetDeviceCount(int* count) { return *count = DEVICES, hipSuccess; }
hipError_t hipGetDevice(int* device) { return *device = current, hipSuccess; }
const char* hipGetErrorString(hipError_t error) { return error == hipErrorInvalidValue ? "invalid argument" : "another error"; }

hipError_t hipGetLastError() {
    hipError_t error = last_error;
    return last_error = hipSuccess, error;
}

hipError_t hipSetDevice(int device) {
    ENTER();
    REQUIRE(0 <= device && device < DEVICES, hipErrorInvalidDevice);
    return current = device, hipSuccess;
}

hipError_t hipGetDevicePropertiesR0600(hipDeviceProp_tR0600* properties, int device) {
    ENTER();
    REQUIRE(0 <= device && device < DEVICES, hipErrorInvalidDevice);
    memset(properties, '?', sizeof *properties);
    strcpy(properties->name, CARDS[device].name);
    strcpy(properties->gcnArchName, CARDS[device].architecture);
    return hipSuccess;
}

hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t attribute, int device) {
    ENTER();
    REQUIRE(0 <= device && device < DEVICES, hipErrorInvalidDevice);
    std::map<hipDeviceAttribute_t, int> values = {
        {hipDeviceAttributeMultiprocessorCount, CARDS[device].multiprocessors},
        {hipDeviceAttributeMaxSharedMemoryPerBlock, SHARED_BYTES},
    };
    REQUIRE(values.count(attribute), hipErrorInvalidValue);
    return *value = values[attribute], hipSuccess;
}

hipError_t hipDeviceSynchronize() {
    ENTER();
    drain(&default_streams[current]);
    for (hipStream_t stream : streams) {
        REQUIRE(!stream->is_captured, hipErrorInvalidValue);
        if (stream->device == current) drain(stream);
    }
    return hipSuccess;
}

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned flags) {
    ENTER();
    REQUIRE(flags == hipStreamNonBlocking, hipErrorInvalidValue);
    return streams.insert(*stream = new ihipStream_t{current}), hipSuccess;
}

hipError_t hipStreamSynchronize(hipStream_t stream) {
    ENTER_STREAM(stream);
    REQUIRE(!stream->is_captured, hipErrorInvalidValue);
    return drain(stream), hipSuccess;
}

hipError_t hipStreamDestroy(hipStream_t stream) {
    ENTER();
    REQUIRE(is_here(streams, stream), hipErrorInvalidHandle);
    return drain(stream), streams.erase(stream), hipSuccess;
}

hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned flags) {
    ENTER();
    REQUIRE(flags == hipEventDefault, hipErrorInvalidValue);
    return events.insert(*event = new ihipEvent_t{current}), hipSuccess;
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
    ENTER_STREAM(stream);
    REQUIRE(is_here(events, event), hipErrorInvalidHandle);
    event->stream = stream;
    stream->work.push_back([=] { event->time = kernels_run; });
    return hipSuccess;
}

hipError_t hipEventSynchronize(hipEvent_t event) {
    ENTER();
    REQUIRE(is_here(events, event) && event->stream, hipErrorInvalidHandle);
    return drain(event->stream), hipSuccess;
}

hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t stop) {
    ENTER();
    REQUIRE(is_here(events, start) && is_here(events, stop), hipErrorInvalidHandle);
    REQUIRE(start->time >= 0 && stop->time >= 0, hipErrorNotReady);
    return *milliseconds = stop->time - start->time, hipSuccess;
}

hipError_t hipEventDestroy(hipEvent_t event) {
    ENTER();
    REQUIRE(is_here(events, event), hipErrorInvalidHandle);
    return events.erase(event), hipSuccess;
}

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode) {
    ENTER();
    REQUIRE(is_here(streams, stream) && stream->work.empty() && mode == hipStreamCaptureModeRelaxed, hipErrorInvalidValue);
    return stream->is_captured = true, hipSuccess;
}

hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t* graph) {
    ENTER();
    REQUIRE(is_here(streams, stream) && stream->is_captured, hipErrorInvalidValue);
    graphs.insert(*graph = new ihipGraph{current});
    return stream->is_captured = false, (*graph)->work.swap(stream->work), hipSuccess;
}

hipError_t hipGraphDestroy(hipGraph_t graph) {
    ENTER();
    REQUIRE(is_here(graphs, graph), hipErrorInvalidValue);
    return graphs.erase(graph), hipSuccess;
}

hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t* replay, hipGraph_t graph, unsigned long long flags) {
    ENTER();
    REQUIRE(is_here(graphs, graph) && flags == 0, hipErrorInvalidValue);
    return replays.insert(*replay = new hipGraphExec{current, graph->work}), hipSuccess;
}

hipError_t hipGraphLaunch(hipGraphExec_t replay, hipStream_t stream) {
    ENTER_STREAM(stream);
    REQUIRE(is_here(replays, replay), hipErrorInvalidValue);
    stream->work.push_back([=] { for (auto& step : replay->work) step(); });
    return ++replays_queued, hipSuccess;
}

// Whatever has not run by now never will.
hipError_t hipGraphExecDestroy(hipGraphExec_t replay) {
    ENTER();
    REQUIRE(is_here(replays, replay), hipErrorInvalidValue);
    return replay->work.clear(), replays.erase(replay), hipSuccess;
}

hipError_t hipMalloc(void** pointer, size_t bytes) {
    ENTER();
    if (bytes > MEMORY_BYTES) return last_error = hipErrorOutOfMemory;
    *pointer = memset(aligned_alloc(256, (bytes / 256 + 1) * 256), 0xff, bytes);
    return blocks[static_cast<char*>(*pointer)] = {current, bytes}, hipSuccess;
}

hipError_t hipPointerGetAttribute(void* value, int attribute, void* pointer) {
    ENTER();
    REQUIRE(attribute == 9, hipErrorInvalidValue);
    char* address = static_cast<char*>(pointer);
    for (auto& [start, block] : blocks) {
        if (start <= address && address < start + block.bytes) return *static_cast<int*>(value) = block.device, hipSuccess;
    }
    return last_error = hipErrorInvalidValue;
}

// The bytes are never given back, so that a late kernel reads garbage and harms nothing.
hipError_t hipFree(void* pointer) {
    ENTER();
    auto block = blocks.find(static_cast<char*>(pointer));
    REQUIRE(block != blocks.end() && block->second.device == current, hipErrorInvalidValue);
    return memset(pointer, 0xff, block->second.bytes), blocks.erase(block), hipSuccess;
}

// The real ones are not to be trusted, so calling either is a misuse.
hipError_t hipMallocAsync(void**, size_t, hipStream_t) { REQUIRE(false, hipErrorInvalidValue); }
hipError_t hipFreeAsync(void*, hipStream_t) { REQUIRE(false, hipErrorInvalidValue); }

hipError_t hipMemcpyHtoDAsync(hipDeviceptr_t to, const void* from, size_t bytes, hipStream_t stream) { return copy(to, true, from, false, bytes, stream); }
hipError_t hipMemcpyDtoHAsync(void* to, hipDeviceptr_t from, size_t bytes, hipStream_t stream) { return copy(to, false, from, true, bytes, stream); }
hipError_t hipMemcpyDtoDAsync(hipDeviceptr_t to, hipDeviceptr_t from, size_t bytes, hipStream_t stream) { return copy(to, true, from, true, bytes, stream); }

// An image is what compiler.cpp makes: the architecture on one line, then the kernel's text.
hipError_t hipModuleLoadData(hipModule_t* module, const void* image) {
    ENTER();
    std::string whole = static_cast<const char*>(image), own = CARDS[current].architecture;
    std::string architecture = whole.substr(0, whole.find('\n'));
    REQUIRE(architecture == own.substr(0, own.find(':')), hipErrorNoBinaryForGpu);
    return modules.insert(*module = new ihipModule_t{current, {current, architecture, whole.substr(architecture.size() + 1)}}), hipSuccess;
}

hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* name) {
    ENTER();
    REQUIRE(is_here(modules, module), hipErrorInvalidHandle);
    REQUIRE(module->kernel.text.find(std::string(") ") + name + "(") != std::string::npos, hipErrorNotFound);
    module->kernel.entry = name;
    return functions.insert(*function = &module->kernel), hipSuccess;
}

hipError_t hipModuleUnload(hipModule_t module) {
    ENTER();
    REQUIRE(is_here(modules, module), hipErrorInvalidHandle);
    return functions.erase(&module->kernel), modules.erase(module), hipSuccess;
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z,
                                 unsigned shared, hipStream_t stream, void** parameters, void** extra) {
    ENTER_STREAM(stream);
    REQUIRE(is_here(functions, function), hipErrorInvalidHandle);
    REQUIRE(grid_y == 1 && grid_z == 1 && block_y == 1 && block_z == 1, hipErrorInvalidValue);
    REQUIRE(grid_x > 0 && block_x > 0 && block_x <= 1024 && size_t(grid_x) * block_x >> 32 == 0, hipErrorInvalidValue);
    REQUIRE(shared <= SHARED_BYTES && parameters && !extra, hipErrorInvalidValue);
    void* launch = prepare(function->architecture.c_str(), function->text.c_str(), function->entry.c_str(), grid_x, block_x, shared, parameters[0]);
    stream->work.push_back([=] { run(launch), ++kernels_run; });
    return hipSuccess;
}

}  // extern "C"
