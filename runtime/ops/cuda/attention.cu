typedef Compute<T> Real;

// Turns each row of `scores`, which is contiguous and [batch, heads, queries, keys], into the weights of the values.
// The first query sees the keys from `start` to before `end`, and each later one a key further on.
extern "C" __global__ void __launch_bounds__(256) weigh(
    AnyOutput scores, AnyView mask, f64 scale, f64 softcap, i64 start, i64 end, f64 if_masked) {
    const bool exists = row_index() < scores.shape[0] * scores.shape[1] * scores.shape[2];
    i64 rest = exists ? row_index() : 0;
    Real* const row = data_as<Real>(scores) + rest * scores.shape[3];
    const i64 masks = mask ? mask.offset(rest, 0, 3) : 0, query = scores.shape[2].take(rest);
    const i64 keys = exists ? scores.shape[3] : 0ll;

    Real greatest = lowest<Real>();
    for (i64 key = threadIdx.x; key < keys; key += blockDim.x) {
        Real score = row[key] * Real(scale);
        if (softcap > 0) score = Real(softcap) * tanh(score / Real(softcap));
        const i64 place = masks + key * mask.strides[3];
        if (mask && mask.dtype != DType::Bool) score += widen(data_as<T>(mask)[place]);
        else if (mask && !data_as<bool>(mask)[place]) score = lowest<Real>();
        if (key < start + query || key >= end + query) score = lowest<Real>();
        greatest = maximum(greatest, row[key] = score);
    }
    greatest = fold_threads(Max<Real>(), greatest);

    const bool sees_none = greatest == lowest<Real>();
    Cascade<Sum<Real>> own;
    for (i64 key = threadIdx.x; key < keys; key += blockDim.x) own.add(row[key] = exp(row[key] - greatest));
    const Real share = 1 / fold_threads(Sum<Real>(), own.total());
    for (i64 key = threadIdx.x; key < keys; key += blockDim.x) {
        row[key] = sees_none ? Real(if_masked) : row[key] * share;
    }
}
