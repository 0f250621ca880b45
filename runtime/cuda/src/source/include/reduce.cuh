// One pass of a reduction. A block folds one of `parts` runs of `span` packs, for some of the outputs.
// With several parts, it leaves a state for the next pass, so the order of folding is always the same.
struct Pass {
    // The input and the output along the axes that stay, and the input along those that are folded.
    Layout<2> kept;
    Layout<1> folded;
    i64 span, parts, count;

    DEVICE i64 part() const { return blockIdx.x % u32(parts); }
    DEVICE i64 group() const { return blockIdx.x / u32(parts); }
    DEVICE i64 end() const { return minimum((part() + 1) * span, folded.packs); }

    template <class Op, class State, class Result>
    DEVICE void leave(const Op& op, State state, i64 output, State* states, Result* results) const {
        if (parts == 1) results[output] = cast<Result>(op.finish(state, count));
        else states[output * parts + part()] = state;
    }
};

// The state of an element, which in a later pass is a state already.
template <class Op, class E> DEVICE typename Op::State state_of(const Op& op, E element, i64 index) {
    if constexpr (is_same<E, typename Op::State>) return element;
    else return op.each(widen(element), index);
}

// The threads along x share an output, and read neighbouring packs of what it folds.
template <int WIDTH, class Op, class E, class State, class Result>
DEVICE void fold_along(const Op& op, const Pass& pass, E* data, State* states, Result* results) {
    const i64 output = pass.group() * blockDim.y + threadIdx.y;
    const bool exists = output < pass.kept.packs;
    const Spot<2> kept = pass.kept.locate<1>(exists ? output : 0);
    const Operand<E> input = {data + kept.offsets[0], E()};
    const i64 end = exists ? pass.end() : 0;
    State state = op.start();
#pragma unroll 1
    for (i64 next = pass.part() * pass.span + threadIdx.x; next < end; next += blockDim.x) {
        const Spot<1> spot = pass.folded.locate<WIDTH>(next);
        const Pack<E, WIDTH> pack = input.template load<WIDTH>(spot.offsets[0], pass.folded.steps[0], spot.count);
        State of_pack = state_of(op, pack.at[0], spot.index);
#pragma unroll
        for (int lane = 1; lane < WIDTH; lane++) {
            if (lane < spot.count) of_pack = op.combine(of_pack, state_of(op, pack.at[lane], spot.index + lane));
        }
        state = op.combine(state, of_pack);
    }
    state = fold_threads(op, state);
    if (exists && threadIdx.x == 0) pass.leave(op, state, kept.offsets[1], states, results);
}

// The threads along x have neighbouring packs of outputs, and those along y share what these fold.
template <int WIDTH, int THREADS, class Op, class E, class State, class Result>
DEVICE void fold_across(const Op& op, const Pass& pass, E* data, State* states, Result* results) {
    __shared__ State shared[THREADS];
    const i64 outputs = pass.group() * blockDim.x + threadIdx.x;
    const bool exists = outputs < pass.kept.packs;
    const Spot<2> kept = pass.kept.locate<WIDTH>(exists ? outputs : 0);
    const Operand<E> input = {data + kept.offsets[0], E()};
    const i64 end = exists ? pass.end() : 0;
    State own[WIDTH];
#pragma unroll
    for (int lane = 0; lane < WIDTH; lane++) own[lane] = op.start();
#pragma unroll 1
    for (i64 next = pass.part() * pass.span + threadIdx.y; next < end; next += blockDim.y) {
        const i64 offset = pass.folded.locate<1>(next).offsets[0];
        const Pack<E, WIDTH> pack = input.template load<WIDTH>(offset, pass.kept.steps[0], kept.count);
#pragma unroll
        for (int lane = 0; lane < WIDTH; lane++) own[lane] = op.combine(own[lane], state_of(op, pack.at[lane], next));
    }
    const int cell = threadIdx.y * blockDim.x + threadIdx.x;
#pragma unroll 1
    for (int lane = 0; lane < WIDTH; lane++) {
        shared[cell] = own[0];
#pragma unroll
        for (int later = 1; later < WIDTH; later++) own[later - 1] = own[later];
#pragma unroll 1
        for (int distance = blockDim.y / 2; distance > 0; distance /= 2) {
            __syncthreads();
            if (threadIdx.y < distance) shared[cell] = op.combine(shared[cell], shared[cell + distance * blockDim.x]);
        }
        if (exists && threadIdx.y == 0 && lane < kept.count) {
            pass.leave(op, shared[cell], kept.offsets[1] + lane * pass.kept.steps[1], states, results);
        }
        __syncthreads();
    }
}
