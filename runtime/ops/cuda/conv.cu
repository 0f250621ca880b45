// A thread for each output, where a group has too few output channels for a matrix product. `weight` is contiguous.
extern "C" __global__ void direct(
    View<T> x, View<T> weight, View<T> bias, Ints steps, i64 outputs, i32 formula, Floats numbers, Output<T> output) {
    for (i64 index : each(output.len)) {
        i64 item = index;
        const Position window(output, item);
        const i64 channel = output.shape[1].take(item);
        const i64 first = (outputs == 1 ? channel : channel / outputs) * weight.shape[1];
        Real sum = bias ? widen(bias.at(channel)) : 0;
        for (i64 input = 0; input < weight.shape[1]; input++) {
            const T* taps = &weight.at(channel, input);
            for_each_tap(x, x.offset_at(item, first + input), weight, steps, window, [&](i64 tap, T value) {
                sum = fma(widen(taps[tap]), widen(value), sum);
            });
        }
        output.data[index] = cast<T>(activated(sum, formula, numbers));
    }
}

// Lays the windows from `first` on out as `patches`, [batch, channels, taps, windows], for a matrix product.
// Only the shapes of `weight` and `output` are read.
extern "C" __global__ void unfold(View<T> x, View<T> weight, Ints steps, View<T> output, i64 first, Output<T> patches) {
    for (i64 index : each(patches.shape[0] * patches.shape[1] * patches.shape[3])) {
        i64 item = index;
        const i64 column = patches.shape[3].take(item), channel = patches.shape[1].take(item);
        i64 position = first + column;
        T* own = &patches.at(item, channel, 0, column);
        for_each_tap(x, x.offset_at(item, channel), weight, steps, Position(output, position), [&](i64 tap, T value) {
            own[tap * patches.strides[2]] = value;
        });
    }
}
