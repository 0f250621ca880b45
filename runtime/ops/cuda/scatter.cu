// Of the updates for one slice, the last must win. `owners` finds it, and only the entries that are named are touched.
// `x` is [slices, elements].

DEVICE i64 slice_at(const Output<T>& x, i64 offset) {
    x.shape[1].take(offset);
    return offset;
}

extern "C" __global__ void disown(Output<T> x, View<i64> offsets, Fault fault, Output<u64> owners) {
    if (fault.is_raised()) return;
    for (i64 update : each(offsets.len)) atomicExch(owners.data + slice_at(x, offsets.data[update]), 0ull);
}

extern "C" __global__ void claim(Output<T> x, View<i64> offsets, Fault fault, Output<u64> owners) {
    if (fault.is_raised()) return;
    for (i64 update : each(offsets.len)) atomicMax(owners.data + slice_at(x, offsets.data[update]), u64(update));
}

extern "C" __global__ void scatter(Output<T> x, View<i64> offsets, Fault fault, View<u64> owners, View<T> updates) {
    if (fault.is_raised()) return;
    for (i64 index : each(updates.len)) {
        i64 update = index;
        const i64 inner = x.shape[1].take(update), offset = offsets.data[update];
        if (!owners || owners.data[slice_at(x, offset)] == u64(update)) x.data[offset + inner] = updates[index];
    }
}
