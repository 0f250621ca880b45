extern "C" __global__ void local_response_norm(View<T> x, usize size, f64 alpha, f64 beta, f64 bias, Output<T> output) {
    for (i64 index : each(output.len)) {
        i64 rest = index;
        for (int axis = x.rank - 1; axis > 1; axis--) x.shape[axis].take(rest);
        const u64 channel = x.shape[1].take(rest);
        const i64 back = minimum(channel, (size - 1) / 2), forward = minimum(u64(x.shape[1]) - 1 - channel, size / 2);
        const T* own = &x[index];
        f64 sum = 0;
        for (i64 other = -back; other <= forward; other++) {
            const f64 value = widen(own[other * x.strides[1]]);
            sum += value * value;
        }
        output.data[index] = cast<T>(widen(*own) / pow(bias + alpha / f64(size) * sum, beta));
    }
}
