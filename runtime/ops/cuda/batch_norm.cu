// The factor of each channel, once, since it is taken in f64.
extern "C" __global__ void weigh(View<T> scale, View<T> variance, f64 epsilon, AnyOutput factors) {
    for (i64 channel : each(factors.len)) {
        data_as<Compute<T>>(factors)[channel] = widen(scale[channel]) / sqrt(widen(variance[channel]) + epsilon);
    }
}

// `output` is [batch, channels, positions].
extern "C" __global__ void normalize(View<T> x, View<T> mean, AnyView factors, View<T> bias, Output<T> output) {
    for (i64 index : each(output.len)) {
        i64 rest = index;
        output.shape[2].take(rest);
        const i64 channel = output.shape[1].take(rest);
        const Compute<T> centred = widen(x[index]) - widen(mean.at(channel));
        output.data[index] = cast<T>(centred * data_as<Compute<T>>(factors)[channel] + widen(bias.at(channel)));
    }
}
