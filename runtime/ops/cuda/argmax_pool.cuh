// The first greatest element or the first NaN, with its offset, which in a contiguous tensor is its position.
struct Summary {
    struct State { Compute<T> value; i64 position; };

    DEVICE State start() const { return {lowest<Compute<T>>(), -1}; }
    DEVICE State each(T x, i64 offset, f64) const { return {widen(x), offset}; }
    DEVICE Compute<T> finish(State best, f64, f64, f64) const { return best.value; }

    DEVICE State combine(State a, State b) const {
        const bool is_ordered = u64(a.position) < u64(b.position);
        const State first = is_ordered ? a : b, later = is_ordered ? b : a;
        return later.value > first.value || (later.value != later.value && first.value == first.value) ? later : first;
    }
};

// The option says whether the spatial axes count in column-major order.
DEVICE i64 position_of(Summary::State best, const View<T>& x, f64 is_column_major) {
    if (!is_column_major || best.position < 0) return best.position;
    i64 rest = best.position, reversed = 0, plane = 1;
    for (int axis = x.rank - 1; axis > 1; axis--) {
        reversed = reversed * x.shape[axis] + x.shape[axis].take(rest);
        plane *= x.shape[axis];
    }
    return rest * plane + reversed;
}
