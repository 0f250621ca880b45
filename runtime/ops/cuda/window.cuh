// A window over three spatial axes. `steps` has the three strides, the three dilations, and the padding before each.

// The three positions that `index` counts through in the last axes of `tensor`. It keeps what is left.
struct Position {
    i64 z, y, x;

    template <class E> DEVICE Position(const Elements<E>& tensor, i64& index) {
        x = tensor.shape[4].take(index), y = tensor.shape[3].take(index), z = tensor.shape[2].take(index);
    }
};

// Calls `visit(tap, value)` for each tap of a window over one channel of `x`, in order. Padding is zero.
template <class Visit>
DEVICE void for_each_tap(
    const View<T>& x, i64 start, const View<T>& weight, const Ints& steps, Position window, Visit visit) {
    i64 tap = 0;
    for (i64 i = 0, z = window.z * steps[0] - steps[6]; i < weight.shape[2]; i++, z += steps[3]) {
        for (i64 j = 0, y = window.y * steps[1] - steps[7]; j < weight.shape[3]; j++, y += steps[4]) {
            const bool has_row = u64(z) < u64(x.shape[2]) && u64(y) < u64(x.shape[3]);
#pragma unroll 1
            for (i64 k = 0, at = window.x * steps[2] - steps[8]; k < weight.shape[4]; k++, at += steps[5]) {
                const bool is_inside = has_row && u64(at) < u64(x.shape[4]);
                visit(tap++, is_inside ? x.data[start + z * x.strides[2] + y * x.strides[3] + at * x.strides[4]] : T());
            }
        }
    }
}
