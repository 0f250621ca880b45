extern "C" __global__ void trilu(View<T> x, i64 k, bool upper, Output<T> output) {
    for (i64 index : each(output.len)) {
        i64 rest = index;
        const i64 column = x.shape[x.rank - 1].take(rest), row = x.shape[x.rank - 2].take(rest);
        output.data[index] = (upper ? column - row >= k : column - row <= k) ? x[index] : T();
    }
}
