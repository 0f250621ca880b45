// Element types, conversions and arithmetic, by opsmith's numerical rules.

#define DEVICE __device__ __forceinline__

typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef i64 isize;
typedef u64 usize;
typedef float f32;
typedef double f64;

// The half types are storage only: `widen` one to compute with it.
struct f16 { u16 bits; };
struct bf16 { u16 bits; };

template <class A, class B> constexpr bool is_same = false;
template <class A> constexpr bool is_same<A, A> = true;
template <class E> constexpr bool is_half = is_same<E, f16> || is_same<E, bf16>;
template <class E> constexpr bool is_float = is_same<E, f32> || is_same<E, f64>;

template <bool CONDITION, class Yes, class No> struct Choice { typedef Yes Type; };
template <class Yes, class No> struct Choice<false, Yes, No> { typedef No Type; };

// The type that arithmetic on E runs in.
template <class E> using Compute = typename Choice<is_half<E>, f32, E>::Type;
// The type in which E wraps. A narrower one would be promoted to a signed int, which may not.
template <class E> using Wrapping =
    typename Choice<is_float<E>, E, typename Choice<sizeof(E) == 8, u64, u32>::Type>::Type;

#ifdef __CUDACC__
DEVICE f32 half_to_float(u16 bits) {
    f32 x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
}

DEVICE u16 float_to_half(f32 x) {
    u16 bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    return bits;
}
#endif

DEVICE u16 float_to_brain(f32 x) {
#if __CUDA_ARCH__ >= 800
    u16 bits;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    return bits;
#else
    const u32 bits = __float_as_uint(x);
    return x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#endif
}

template <class E> DEVICE E widen(E x) { return x; }
DEVICE f32 widen(f16 x) { return half_to_float(x.bits); }
DEVICE f32 widen(bf16 x) { return __uint_as_float(u32(x.bits) << 16); }

// The value that no other is above, and that no other is below.
template <class E> DEVICE E highest() {
    if constexpr (is_float<E>) return __uint_as_float(0x7f800000);
    else return E(~0ull >> (64 - 8 * sizeof(E) + (E(-1) < E(1))));
}

template <class E> DEVICE E lowest() {
    if constexpr (is_float<E>) return -highest<E>();
    else return E(~highest<E>());
}

// An f32 whose last bit is set if any bit was lost, so that rounding it again is as good as rounding once.
template <class E> DEVICE f32 to_odd_f32(E x) {
    if constexpr (is_same<E, f32> || sizeof(E) < 4) {
        return f32(x);
    } else {
        f32 near;
        if constexpr (is_same<E, f64>) near = __double2float_rz(x);
        else if constexpr (E(-1) < E(1)) near = __ll2float_rz(x);
        else near = __ull2float_rz(x);
        return E(near) == x ? near : __uint_as_float(__float_as_uint(near) | 1);
    }
}

// Rust's `as`: floats round once, integers wrap, a float saturates to an integer and NaN gives 0.
template <class To, class From> DEVICE To cast(From x) {
    if constexpr (is_same<To, From>) return x;
    else if constexpr (is_half<From>) return cast<To>(widen(x));
    else if constexpr (is_same<To, f16>) return {float_to_half(to_odd_f32(x))};
    else if constexpr (is_same<To, bf16>) return {float_to_brain(to_odd_f32(x))};
    else if constexpr (is_same<To, bool>) return x != 0;
    else if constexpr (is_float<From> && !is_float<To>) {
        const To low = lowest<To>(), high = highest<To>();
        return x != x ? To(0) : x <= From(low) ? low : x >= From(high) ? high : To(x);
    } else return To(x);
}

// Integers wrap and never trap.
template <class E> DEVICE E plus(E a, E b) { return E(Wrapping<E>(a) + Wrapping<E>(b)); }
template <class E> DEVICE E minus(E a, E b) { return E(Wrapping<E>(a) - Wrapping<E>(b)); }
template <class E> DEVICE E times(E a, E b) { return E(Wrapping<E>(a) * Wrapping<E>(b)); }
template <class E> DEVICE E negated(E a) { return minus(E(0), a); }
template <class E> DEVICE bool is_negative(E a) { return a < E(1) && a != E(0); }
template <class E> DEVICE bool is_minus_one(E a) { return is_negative(a) && a == E(-1); }
template <class E> DEVICE E over(E a, E b) { return b == 0 ? E(0) : is_minus_one(b) ? negated(a) : E(a / b); }
template <class E> DEVICE E modulo(E a, E b) { return b == 0 || is_minus_one(b) ? E(0) : E(a % b); }
template <class E> DEVICE E magnitude(E a) { return is_negative(a) ? negated(a) : a; }
template <class E> DEVICE E shifted_left(E a, E count) { return E(Wrapping<E>(a) << (count & (8 * sizeof(E) - 1))); }
template <class E> DEVICE E shifted_right(E a, E count) { return E(a >> (count & (8 * sizeof(E) - 1))); }

template <class E> DEVICE E power(E base, E exponent) {
    E result = 1;
    if (is_negative(exponent)) base = over(E(1), base);
    for (u64 rest = is_negative(exponent) ? 0 - u64(exponent) : u64(exponent); rest != 0; rest >>= 1) {
        if (rest & 1) result = times(result, base);
        base = times(base, base);
    }
    return result;
}

template <class E> DEVICE E signum(E a) {
    if constexpr (is_float<E>) return a != a ? a : copysign(E(1), a);
    else return E((a > E(0)) - is_negative(a));
}

template <class E> DEVICE E powi(E x, i32 n) {
    const bool odd = n & 1;
    if (u32(n) <= 4) return (odd ? x : E(1)) * (n == 4 ? (x * x) * (x * x) : n > 1 ? x * x : E(1));
    // The sign comes from the integer, since a large one loses its parity as a float.
    const E size = pow(fabs(x), E(n));
    return odd ? copysign(size, x) : size;
}

// NaN propagates, where `fmax` and `fmin` would drop it.
template <class E> DEVICE E maximum(E a, E b) { return a > b || a != a ? a : b; }
template <class E> DEVICE E minimum(E a, E b) { return a < b || a != a ? a : b; }

// An extent that divides by a multiplication: with s = ceil(log2(extent)), magic is 2^64 (2^s / extent - 1) + 1.
struct Extent {
    i64 extent;
    u64 magic;

    DEVICE operator i64() const { return extent; }

    // Gives `index % extent`, and leaves `index / extent` in `index`, which is not negative.
    DEVICE i64 take(i64& index) const {
        const i64 whole = index;
        index = (__umul64hi(whole, magic) + whole) >> (64 - __clzll(extent - 1));
        return whole - index * extent;
    }
};

[[maybe_unused]] constexpr int MAX_RANK = 8;

DEVICE i64 thread_index() { return i64(blockIdx.x) * blockDim.x + threadIdx.x; }
// Where the threads along x share a row, and a block has several rows.
DEVICE i64 row_index() { return i64(blockIdx.x) * blockDim.y + threadIdx.y; }
