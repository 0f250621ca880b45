// The option is the power.
struct Summary : Sum<f64> {
    DEVICE f64 each(T x, i64, f64 p) const {
        const f64 size = fabs(widen(x));
        return p == 2 ? size * size : pow(size, p);
    }

    DEVICE f64 finish(f64 sum, f64 p, f64, f64) const { return p == 2 ? sqrt(sum) : pow(sum, 1 / p); }
};
