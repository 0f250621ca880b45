// The taps of one axis that reach a position of the output, each from one window.
struct Reaching {
    i64 stride, dilation, taps, window, tap;
    // From the start of the window to the position.
    i64 distance;

    // It starts at the last window that begins at or before the position.
    DEVICE Reaching(i64 position, const Ints& steps, int axis, i64 taps, i64 windows)
        : stride(steps[axis]), dilation(steps[3 + axis]), taps(taps) {
        position += steps[6 + axis];
        window = position < 0 ? -1 : minimum(position / stride, windows - 1);
        distance = position - window * stride;
    }

    DEVICE bool next() {
        for (; window >= 0 && distance < taps * dilation; window--, distance += stride) {
            tap = dilation == 1 ? distance : distance / dilation;
            if (tap * dilation == distance) return true;
        }
        return false;
    }

    DEVICE void skip() { window--, distance += stride; }
};

// Adds up what each window gives an element of the output. `values` is [batch, channels, three axes of taps, three of
// windows], so no two threads write one place, and results repeat.
extern "C" __global__ void fold(AnyView values, View<T> bias, Ints steps, Output<T> output) {
    const Compute<T>* taps = data_as<Compute<T>>(values);
    for (i64 index : each(output.len)) {
        i64 item = index;
        const Position at(output, item);
        const i64 channel = output.shape[1].take(item);
        const auto along = [&](int axis, i64 position) {
            return Reaching(position, steps, axis, values.shape[2 + axis], values.shape[5 + axis]);
        };
        const Reaching rows = along(1, at.y), columns = along(2, at.x);
        Compute<T> sum = bias ? widen(bias.at(channel)) : 0;
        for (Reaching z = along(0, at.z); z.next(); z.skip()) {
            for (Reaching y = rows; y.next(); y.skip()) {
                for (Reaching x = columns; x.next(); x.skip()) {
                    sum += taps[values.offset_at(item, channel, z.tap, y.tap, x.tap, z.window, y.window, x.window)];
                }
            }
        }
        output.data[index] = cast<T>(sum);
    }
}
