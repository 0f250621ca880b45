#pragma opsmith use relu, leaky_relu, elu, softplus, sigmoid, tanh

typedef Compute<T> Real;

// One copy serves every gate.
__device__ __noinline__ Real activation(i64 kind, Real x, Real alpha, Real beta) {
    switch (kind) {
        case 0: return op_relu(x);
        case 1: return alpha * x + beta;
        case 2: return op_leaky_relu(x, alpha);
        case 3: return x < alpha ? 0 : x;
        case 4: return alpha * op_tanh(beta * x);
        case 5: return minimum(maximum(alpha * x + beta, Real(0)), Real(1));
        case 6: return op_elu(x, alpha);
        case 7: return fabs(x) == highest<Real>() ? signum(x) : x / (1 + fabs(x));
        case 8: return op_softplus(x);
        case 9: return op_sigmoid(x);
        default: return op_tanh(x);
    }
}

// One unit of one item of the batch, at one step. `gates` has `x` times `w` and `products` has `h` times `r`,
// both [batch, units]. `kinds` count through the activations of recurrent/activation.rs, and `numbers` has the alpha
// and the beta of each, then the clip.
struct Unit {
    const AnyView &gates, &products;
    const View<T>& bias;
    const Ints& kinds;
    const Floats& numbers;
    i64 item, unit, hidden;

    DEVICE Real part(const AnyView& sums, int gate, i64 first_bias) const {
        const Real sum = data_as<Real>(sums)[sums.offset_at(item, gate * hidden + unit)];
        return bias ? sum + widen(bias.at(first_bias + gate * hidden + unit)) : sum;
    }

    DEVICE Real input(int gate) const { return part(gates, gate, 0); }
    DEVICE Real fed_back(int gate) const { return part(products, gate, gates.shape[1]); }
    DEVICE Real both(int gate) const { return input(gate) + fed_back(gate); }

    DEVICE Real apply(int index, Real x) const {
        return activation(kinds[index], x, numbers[2 * index], numbers[2 * index + 1]);
    }

    DEVICE Real open(int index, Real x) const {
        const Real clip = numbers[6];
        return apply(index, clip > 0 ? minimum(maximum(x, -clip), clip) : x);
    }
};

// Advances `h` and `c`, which are contiguous and [batch, hidden], and writes `h` to `output`. `flag` is a GRU's
// `linear_before_reset` or an LSTM's `input_forget`. With `resets`, it only leaves a GRU's `h` times its reset
// gate in `c`.
extern "C" __global__ void advance(
    AnyView gates, AnyView products, View<T> bias, View<T> peepholes, Ints kinds, Floats numbers, View<i32> lengths,
    i64 step, bool flag, bool resets, AnyOutput hs, AnyOutput cs, Output<T> output) {
    const i64 hidden = hs.shape[1];
    for (i64 index : each(hs.len)) {
        i64 item = index;
        const i64 unit = hs.shape[1].take(item);
        if (lengths && step >= lengths.data[item]) continue;
        const Unit own = {gates, products, bias, kinds, numbers, item, unit, hidden};
        Real &h = data_as<Real>(hs)[index], &c = data_as<Real>(cs)[index];
        if (gates.shape[1] == hidden) {
            h = own.open(0, own.both(0));
        } else if (gates.shape[1] == 3 * hidden) {
            const Real reset = own.open(0, own.both(1));
            if (resets) {
                c = reset * h;
                continue;
            }
            const Real keep = own.open(0, own.both(0));
            h = (1 - keep) * own.open(1, own.input(2) + (flag ? reset : 1) * own.fed_back(2)) + keep * h;
        } else {
            const auto gate = [&](int gate) {
                const Real sum = own.both(gate);
                return own.open(0, peepholes ? sum + widen(peepholes.at(gate * hidden + unit)) * c : sum);
            };
            const Real input = gate(0), forget = flag ? 1 - input : gate(2);
            c = c * forget + own.open(1, own.both(3)) * input;
            // The cell is not a gate, so it is not clipped.
            h = own.apply(2, c) * gate(1);
        }
        output.at(item, unit) = cast<T>(h);
    }
}
