// `sources` has the input index of each output index, axis after axis. That of an axis starts at its `starts`,
// which is -1 if the axis does not change.
extern "C" __global__ void nearest(View<T> x, View<u64> sources, Ints starts, Output<T> output) {
    for (i64 index : each(output.len)) {
        i64 rest = index, offset = 0;
#pragma unroll 1
        for (int axis = x.rank - 1; axis >= 0; axis--) {
            const i64 position = output.shape[axis].take(rest);
            offset += (starts[axis] < 0 ? position : i64(sources.data[starts[axis] + position])) * x.strides[axis];
        }
        output.data[index] = x.data[offset];
    }
}

// Resizes one axis. An output index has the first input and the number of taps in `spans`, and `width` weights.
// `x` and `output` are of T or, between two axes, of the type that it is computed in.
extern "C" __global__ void filter(AnyView x, i32 along, View<u64> spans, AnyView weights, i64 width, AnyOutput output) {
    typedef Compute<T> Real;
    for (i64 index : each(output.len)) {
        i64 rest = index, offset = 0, own = 0;
#pragma unroll 1
        for (int axis = x.rank - 1; axis >= 0; axis--) {
            i64 position = output.shape[axis].take(rest);
            if (axis == along) own = position, position = spans.data[2 * own];
            offset += position * x.strides[axis];
        }
        Real sum = -0.0;
        for (i64 tap = 0; tap < i64(spans.data[2 * own + 1]); tap++, offset += x.strides[along]) {
            const Real value = x.dtype == weights.dtype ? data_as<Real>(x)[offset] : widen(data_as<T>(x)[offset]);
            sum += data_as<Real>(weights)[own * width + tap] * value;
        }
        if (output.dtype == weights.dtype) data_as<Real>(output)[index] = sum;
        else data_as<T>(output)[index] = cast<T>(sum);
    }
}
