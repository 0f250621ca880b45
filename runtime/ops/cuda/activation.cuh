#pragma opsmith use relu, leaky_relu, sigmoid, silu, hard_sigmoid, hard_swish, gelu, gelu_tanh, tanh

typedef Compute<T> Real;

// `formula` counts through `Formula` in vision/activation.rs, and is -1 for none. `numbers` are alpha, beta,
// scale and shift.
DEVICE Real activated(Real x, i32 formula, const Floats& numbers) {
    const Real alpha = numbers[0], beta = numbers[1];
    switch (formula) {
        case 0: x = op_relu(x); break;
        case 1: x = minimum(maximum(x, alpha), beta); break;
        case 2: x = op_leaky_relu(x, alpha); break;
        case 3: x = op_sigmoid(x); break;
        case 4: x = op_silu(x); break;
        case 5: x = op_hard_sigmoid(x); break;
        case 6: x = op_hard_swish(x); break;
        case 7: x = op_gelu(x); break;
        case 8: x = op_gelu_tanh(x); break;
        case 9: x = op_tanh(x); break;
        default: return x;
    }
    return fma(x, Real(numbers[2]), Real(numbers[3]));
}

// Finishes the sums of a product, which may be where the output is. That is [outer, channels, inner].
extern "C" __global__ void activate(AnyView sums, View<T> bias, i32 formula, Floats numbers, Output<T> output) {
    for (i64 index : each(output.len)) {
        Real sum = data_as<Real>(sums)[index];
        if (bias) {
            i64 rest = index;
            output.shape[2].take(rest);
            sum += widen(bias.at(output.shape[1].take(rest)));
        }
        output.data[index] = cast<T>(activated(sum, formula, numbers));
    }
}
