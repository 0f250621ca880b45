// How many of `count` taps, `step` apart, come before one that is `distance` or more from the first.
DEVICE i64 taps_before(i64 distance, i64 step, i64 count) {
    return distance <= 0 ? 0 : minimum(count, step == 1 ? distance : (distance + step - 1) / step);
}

// Only a summary that has an overload of this is given `indices`.
template <class State> DEVICE i64 position_of(State, const View<T>&, f64) { return -1; }

// The threads along x share a window, and take turns along its last axis. A `Summary` says what becomes of it.
// `steps` has the strides and then the dilations, and `pads` the padding before each axis and then after each.
template <int RANK>
DEVICE void pool(
    const View<T>& x, const Ints& kernel, const Ints& steps, const Ints& pads, f64 option, const Output<T>& output,
    const Output<i64>& indices) {
    const bool exists = row_index() < output.len;
    i64 rest = exists ? row_index() : 0, offset = 0, lines = exists, counts[RANK], done[RANK] = {};
    f64 inside = 1, padded = 1;
#pragma unroll
    for (int axis = RANK - 1; axis >= 0; axis--) {
        const i64 start = output.shape[2 + axis].take(rest) * steps[axis] - pads[axis], dilation = steps[RANK + axis];
        const i64 first = taps_before(-start, dilation, kernel[axis]), room = x.shape[2 + axis] - start;
        counts[axis] = maximum(taps_before(room, dilation, kernel[axis]) - first, 0ll);
        offset += (start + first * dilation) * x.strides[2 + axis];
        inside *= counts[axis], padded *= taps_before(room + pads[RANK + axis], dilation, kernel[axis]);
        if (axis < RANK - 1) lines *= counts[axis];
    }
    offset += x.offset(rest, 0, 2);

    const Summary summary = {};
    Summary::State state = summary.start();
    for (; lines > 0; lines--) {
#pragma unroll 1
        for (i64 tap = threadIdx.x; tap < counts[RANK - 1]; tap += blockDim.x) {
            const i64 place = offset + tap * steps[2 * RANK - 1] * x.strides[RANK + 1];
            state = summary.combine(state, summary.each(x.data[place], place, option));
        }
#pragma unroll
        for (int axis = RANK - 2; axis >= 0; axis--) {
            const i64 step = steps[RANK + axis] * x.strides[2 + axis];
            offset += step;
            if (++done[axis] < counts[axis]) break;
            offset -= step * counts[axis], done[axis] = 0;
        }
    }
    if (blockDim.x > 1) state = fold_threads(summary, state);
    if (!exists || threadIdx.x != 0) return;
    output.data[row_index()] = cast<T>(summary.finish(state, option, inside, padded));
    if (indices) indices.data[row_index()] = position_of(state, x, option);
}

extern "C" __global__ void pool2(
    View<T> x, Ints kernel, Ints steps, Ints pads, f64 option, Output<T> output, Output<i64> indices) {
    pool<2>(x, kernel, steps, pads, option, output, indices);
}

extern "C" __global__ void pool6(
    View<T> x, Ints kernel, Ints steps, Ints pads, f64 option, Output<T> output, Output<i64> indices) {
    pool<6>(x, kernel, steps, pads, option, output, indices);
}
