constexpr int WIDTH = 16 / sizeof(T);

// For each position in the axes of `x` before `first`, and each offset, a slice of the axes from `end` on.
// `output` has those three axes. If a step along the last is a whole pack, a thread moves a pack.
extern "C" __global__ void gather(View<T> x, i32 first, i32 end, View<i64> offsets, Fault fault, Output<T> output) {
    if (fault.is_raised()) return;
    const i64 width = output.strides[2];
    for (i64 index : each(output.len)) {
        i64 outer = index;
        const i64 inner = output.shape[2].take(outer) * width, slice = output.shape[1].take(outer);
        const i64 source = x.offset(outer, 0, first) + offsets.data[slice] + x.offset(inner, end, x.rank);
        if (width == 1) {
            output.data[index] = x.data[source];
        } else {
            const Operand<T> from = {const_cast<T*>(x.data), T()}, to = {output.data, T()};
            to.store(index * WIDTH, 1, WIDTH, from.load<WIDTH>(source, 1, WIDTH));
        }
    }
}
