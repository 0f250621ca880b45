// What CUDA C needs to compile as C++ for the host. It includes nothing, since it is parsed for every kernel.
#pragma once

#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __noinline__
#define __grid_constant__
#define __launch_bounds__(...)
// One block runs at a time.
#define __shared__ static

struct dim3 { unsigned x, y, z; };
extern dim3 threadIdx, blockIdx, blockDim, gridDim;
constexpr int warpSize = 32;

namespace shim {
typedef unsigned long long Bits;
typedef decltype(sizeof 0) Size;

struct Launch {
    dim3 grid, block;
    unsigned shared_bytes;
    const char* arguments;
    Size size;
};

extern char* dynamic_shared;
void barrier();
Bits exchange(unsigned mask, Bits value, int lane);
int lane();
[[noreturn]] void fail(const char* message);
// Calls `thread` once for each thread of the grid. It gives the first failure, or null.
const char* run(const Launch& launch, void (*thread)(void*), void* context);

template <class E> E shuffle(unsigned mask, E value, int source) {
    Bits bits = 0;
    __builtin_memcpy(&bits, &value, sizeof value);
    bits = exchange(mask, bits, source);
    __builtin_memcpy(&value, &bits, sizeof value);
    return value;
}

inline void* aligned(const void* address, Size alignment) {
    if (Size(address) % alignment != 0) fail("a wide access is misaligned");
    return const_cast<void*>(address);
}

// Reads arguments as the driver lays them out: each at the next multiple of its alignment.
struct Reader {
    const char* bytes;
    Size used;

    template <class E> const char* skip() {
        used = (used + alignof(E) - 1) / alignof(E) * alignof(E) + sizeof(E);
        return bytes + used - sizeof(E);
    }

    template <class E> E take() {
        E value;
        __builtin_memcpy((void*)&value, skip<E>(), sizeof value);
        return value;
    }
};

template <class... Parameters> struct Call {
    void (*kernel)(Parameters...);
    const char* arguments;

    struct Ordered {
        Ordered(void (*kernel)(Parameters...), Parameters... values) { kernel(values...); }
    };

    static void thread(void* context) {
        const Call& call = *static_cast<Call*>(context);
        [[maybe_unused]] Reader reader = {call.arguments, 0};
        // Braces evaluate from left to right.
        Ordered{call.kernel, reader.take<Parameters>()...};
    }
};

template <class... Parameters> const char* launch(void (*kernel)(Parameters...), const Launch& launch) {
    Reader reader = {launch.arguments, 0};
    (reader.skip<Parameters>(), ...);
    if (reader.used != launch.size) return "the arguments are not of the size of the parameters";
    Call<Parameters...> call = {kernel, launch.arguments};
    return run(launch, Call<Parameters...>::thread, &call);
}

// Rounds toward zero. A `long double` holds every `double` and every 64-bit integer.
inline float truncated(long double exact) {
    const float near = exact;
    return __builtin_fabsl(near) > __builtin_fabsl(exact) ? __builtin_nextafterf(near, 0) : near;
}
}

#define __builtin_assume_aligned shim::aligned
#define memcpy __builtin_memcpy

inline void __syncthreads() { shim::barrier(); }
inline void __syncwarp(unsigned mask = ~0u) { shim::exchange(mask, 0, shim::lane()); }
inline void __threadfence() {}

template <class E> E __shfl_sync(unsigned mask, E value, int lane, int width = warpSize) {
    return shim::shuffle(mask, value, (shim::lane() & -width) | (lane & (width - 1)));
}

template <class E> E __shfl_xor_sync(unsigned mask, E value, int bits) {
    return shim::shuffle(mask, value, shim::lane() ^ bits);
}

template <class E> E __shfl_down_sync(unsigned mask, E value, int by, int width = warpSize) {
    return shim::shuffle(mask, value, shim::lane() + (shim::lane() % width + by < width ? by : 0));
}

// Threads change only at barriers and shuffles, so these are atomic.
template <class E, class V> E atomicAdd(E* at, V value) { const E old = *at; *at += value; return old; }
template <class E, class V> E atomicExch(E* at, V value) { const E old = *at; *at = value; return old; }
template <class E, class V> E atomicMax(E* at, V value) { return atomicExch(at, *at < E(value) ? E(value) : *at); }
template <class E, class V> E atomicMin(E* at, V value) { return atomicExch(at, *at > E(value) ? E(value) : *at); }
template <class E> E atomicCAS(E* at, E expected, E value) { return atomicExch(at, *at == expected ? value : *at); }

inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline float __double2float_rz(double x) { return shim::truncated(x); }
inline float __ll2float_rz(long long x) { return shim::truncated(x); }
inline float __ull2float_rz(shim::Bits x) { return shim::truncated(x); }
inline unsigned __umulhi(unsigned a, unsigned b) { return shim::Bits(a) * b >> 32; }
inline shim::Bits __umul64hi(shim::Bits a, shim::Bits b) { return (unsigned __int128)a * b >> 64; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }

// On a GPU these two are instructions, which the host cannot run.
inline float half_to_float(unsigned short bits) { return __builtin_bit_cast(_Float16, bits); }
inline unsigned short float_to_half(float x) { return __builtin_bit_cast(unsigned short, _Float16(x)); }

#define SHIM_MATHS(name, floats, doubles, values) \
    extern "C" float name##f floats noexcept;     \
    extern "C" double name doubles noexcept;      \
    inline float name floats { return name##f values; }
#define SHIM_UNARY(name) SHIM_MATHS(name, (float a), (double), (a))
#define SHIM_BINARY(name) SHIM_MATHS(name, (float a, float b), (double, double), (a, b))

SHIM_UNARY(fabs) SHIM_UNARY(sqrt) SHIM_UNARY(floor) SHIM_UNARY(ceil) SHIM_UNARY(round) SHIM_UNARY(rint)
SHIM_UNARY(trunc) SHIM_UNARY(exp) SHIM_UNARY(exp2) SHIM_UNARY(expm1) SHIM_UNARY(log) SHIM_UNARY(log2)
SHIM_UNARY(log1p) SHIM_UNARY(tanh) SHIM_UNARY(erf) SHIM_UNARY(sin) SHIM_UNARY(cos) SHIM_UNARY(tan)
SHIM_BINARY(pow) SHIM_BINARY(fmod) SHIM_BINARY(copysign) SHIM_BINARY(fmax) SHIM_BINARY(fmin)
SHIM_MATHS(fma, (float a, float b, float c), (double, double, double), (a, b, c))
