// Reductions among threads. A fold has `start()`, and `combine(a, b)` that takes states in any order.

[[maybe_unused]] constexpr int WARP = 32;

template <class E> struct Sum {
    typedef E State;
    DEVICE E start() const { return 0; }
    DEVICE E combine(E a, E b) const { return plus(a, b); }
};

template <class E> struct Max {
    typedef E State;
    DEVICE E start() const { return lowest<E>(); }
    DEVICE E combine(E a, E b) const { return maximum(a, b); }
};

template <class E> struct Min {
    typedef E State;
    DEVICE E start() const { return highest<E>(); }
    DEVICE E combine(E a, E b) const { return minimum(a, b); }
};

// The `value` of another lane of the warp. Every lane must call it.
template <class State> DEVICE State shuffle(State value, int lane) {
    constexpr int WORDS = (sizeof(State) + 3) / 4;
    u32 words[WORDS] = {};
    memcpy(words, &value, sizeof value);
#pragma unroll
    for (int word = 0; word < WORDS; word++) words[word] = __shfl_sync(0xffffffff, words[word], lane);
    memcpy(&value, words, sizeof value);
    return value;
}

// Folds each run of `width` lanes, which is a power of two, and gives all of them the same bits.
template <class Fold, class State> DEVICE State fold_lanes(const Fold& fold, State state, int width) {
    const int lane = (threadIdx.y * blockDim.x + threadIdx.x) % WARP;
#pragma unroll 1
    for (int distance = width / 2; distance > 0; distance /= 2) {
        state = fold.combine(state, shuffle(state, lane ^ distance));
    }
    return shuffle(state, lane & -width);
}

// Folds the threads that share a `threadIdx.y`, and gives each the result. Every thread must call it.
// `blockDim.x` is a power of two, and the block is of whole warps.
template <class Fold, class State> DEVICE State fold_threads(const Fold& fold, State state) {
    __shared__ State of_warp[WARP];
    const int warps = blockDim.x / WARP;
    state = fold_lanes(fold, state, warps ? WARP : blockDim.x);
    if (warps < 2) return state;
    // The last call may still be reading.
    __syncthreads();
    if (threadIdx.x % WARP == 0) of_warp[threadIdx.y * warps + threadIdx.x / WARP] = state;
    __syncthreads();
    return fold_lanes(fold, of_warp[threadIdx.y * warps + (threadIdx.x & (warps - 1))], warps);
}

// Folds one thread's values in runs of 16, then runs of those, so that the error does not grow with their number.
template <class Fold, int LEVELS = 5> struct Cascade {
    typedef typename Fold::State State;
    State levels[LEVELS];
    u32 added = 0;

    DEVICE Cascade() {
#pragma unroll
        for (int level = 0; level < LEVELS; level++) levels[level] = Fold().start();
    }

    DEVICE void add(State value) {
        levels[0] = Fold().combine(levels[0], value);
        added++;
#pragma unroll
        for (int level = 1; level < LEVELS; level++) {
            if (added % (1u << 4 * level) != 0) break;
            levels[level] = Fold().combine(levels[level], levels[level - 1]);
            levels[level - 1] = Fold().start();
        }
    }

    DEVICE State total() const {
        State total = levels[0];
#pragma unroll
        for (int level = 1; level < LEVELS; level++) total = Fold().combine(total, levels[level]);
        return total;
    }
};
