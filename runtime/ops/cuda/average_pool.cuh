// The option says whether padding counts.
struct Summary : Sum<f64> {
    DEVICE f64 each(T x, i64, f64) const { return widen(x); }

    DEVICE f64 finish(f64 sum, f64 counts_padding, f64 inside, f64 padded) const {
        return sum / (counts_padding ? padded : inside);
    }
};
