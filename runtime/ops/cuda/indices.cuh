// Turns each row of `indices` into an offset into `x`. Its indices are for the axes from `first` on, and `starts`
// has the offset that the row's own position gives.
extern "C" __global__ void locate(
    View<T> x, i32 first, AnyView indices, View<T> starts, Fault fault, Output<i64> offsets) {
    const int last = indices.rank - 1;
    for (i64 row : each(offsets.len)) {
        i64 offset = starts.offset(row), place = indices.offset(row, 0, last);
        for (int axis = first; axis < first + indices.shape[last]; axis++, place += indices.strides[last]) {
            const i64 extent = x.shape[axis];
            const i64 index = indices.dtype == DType::I32 ? data_as<i32>(indices)[place] : data_as<i64>(indices)[place];
            if (index < -extent || index >= extent) fault.raise(index, axis, extent);
            else offset += (index < 0 ? index + extent : index) * x.strides[axis];
        }
        offsets.data[row] = offset;
    }
}
