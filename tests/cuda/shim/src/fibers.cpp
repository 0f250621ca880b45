// Runs the threads of a block as fibers. A warp runs as far as it can before the next one starts, and every
// other block runs backwards, so that a missing barrier changes the result.
#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include "shim.h"

dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace shim {
char* dynamic_shared;

namespace {
constexpr int MAX_THREADS = 1024;
constexpr Size STACK_BYTES = 256 << 10;

enum class Phase { Unstarted, Ready, AtShuffle, AtBarrier, Done };

// `swapcontext` makes a system call, so it only starts a fiber, and jumps do the switching.
struct Fiber { jmp_buf resume; };

struct Thread {
    Phase phase;
    Fiber* fiber;
    unsigned mask;
    int source;
    Bits sent, received;
};

pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
Thread threads[MAX_THREADS];
Fiber* idle[MAX_THREADS];
int idle_count, current;
jmp_buf scheduler;
void (*body)(void*);
void* body_context;
const char* failure;

void yield(Phase phase) {
    threads[current].phase = phase;
    if (!_setjmp(threads[current].fiber->resume)) _longjmp(scheduler, 1);
}

void fiber_main() {
    for (;;) {
        body(body_context);
        idle[idle_count++] = threads[current].fiber;
        yield(Phase::Done);
    }
}

void start_fiber(Thread& thread) {
    static ucontext_t context;
    thread.fiber = static_cast<Fiber*>(malloc(sizeof(Fiber)));
    getcontext(&context);
    context.uc_stack = {malloc(STACK_BYTES), 0, STACK_BYTES};
    makecontext(&context, fiber_main, 0);
    setcontext(&context);
}

void resume(int index) {
    Thread& thread = threads[current = index];
    threadIdx = {index % blockDim.x, index / blockDim.x % blockDim.y, index / blockDim.x / blockDim.y};
    if (_setjmp(scheduler)) return;
    if (thread.phase == Phase::Unstarted) {
        if (idle_count == 0) start_fiber(thread);
        thread.fiber = idle[--idle_count];
    }
    _longjmp(thread.fiber->resume, 1);
}

// Completes each shuffle that all of its lanes have reached, and says whether there was one.
bool deliver(Thread* lanes, int count) {
    unsigned waiting = 0;
    for (int lane = 0; lane < count; lane++) waiting |= unsigned(lanes[lane].phase == Phase::AtShuffle) << lane;
    bool delivered = false;
    for (int lane = 0; lane < count; lane++) {
        Thread& thread = lanes[lane];
        if (!(waiting >> lane & 1) || (thread.mask & ~waiting)) continue;
        const bool is_within = thread.mask >> thread.source & thread.mask >> lane & 1;
        if (!is_within) failure = "a shuffle reads a lane outside its mask";
        thread.received = lanes[thread.source].sent;
        thread.phase = Phase::Ready;
        delivered = true;
    }
    if (waiting && !delivered) failure = "a lane in the mask of a shuffle does not reach it";
    return delivered;
}

void run_warp(int first, int count, bool backwards) {
    do {
        for (int step = 0; step < count && !failure; step++) {
            const int index = first + (backwards ? count - 1 - step : step);
            if (threads[index].phase <= Phase::Ready) resume(index);
        }
    } while (!failure && deliver(threads + first, count));
}

void run_block(int count, bool backwards) {
    for (int index = 0; index < count; index++) threads[index].phase = Phase::Unstarted;
    const int warps = (count + warpSize - 1) / warpSize;
    for (bool waits = true; waits && !failure;) {
        for (int step = 0; step < warps; step++) {
            const int first = (backwards ? warps - 1 - step : step) * warpSize;
            run_warp(first, count - first < warpSize ? count - first : warpSize, backwards);
        }
        waits = false;
        for (int index = 0; index < count; index++) {
            if (threads[index].phase != Phase::AtBarrier) continue;
            threads[index].phase = Phase::Ready;
            waits = true;
        }
    }
}
}

void barrier() { yield(Phase::AtBarrier); }

int lane() { return current % warpSize; }

Bits exchange(unsigned mask, Bits value, int lane) {
    threads[current].mask = mask;
    threads[current].sent = value;
    threads[current].source = lane & (warpSize - 1);
    yield(Phase::AtShuffle);
    return threads[current].received;
}

void fail(const char* message) {
    failure = message;
    _longjmp(scheduler, 1);
}

const char* run(const Launch& launch, void (*thread)(void*), void* context) {
    const Bits count = Bits(launch.block.x) * launch.block.y * launch.block.z;
    if (count == 0 || count > MAX_THREADS) return "a block has 1 to 1024 threads";
    pthread_mutex_lock(&lock);
    gridDim = launch.grid, blockDim = launch.block, body = thread, body_context = context, failure = nullptr;
    dynamic_shared = static_cast<char*>(malloc(launch.shared_bytes));
    const Bits blocks = Bits(gridDim.x) * gridDim.y * gridDim.z;
    for (Bits step = 0; step < blocks && !failure; step++) {
        // Blocks run in no order that a kernel may count on.
        const Bits block = blocks - 1 - step, row = block / gridDim.x;
        blockIdx = {unsigned(block % gridDim.x), unsigned(row % gridDim.y), unsigned(row / gridDim.y)};
        memset(dynamic_shared, 0xff, launch.shared_bytes);
        run_block(count, block % 2);
    }
    free(dynamic_shared);
    const char* const result = failure;
    pthread_mutex_unlock(&lock);
    return result;
}
}
