struct Summary : Max<Compute<T>> {
    DEVICE State each(T x, i64, f64) const { return widen(x); }
    DEVICE State finish(State greatest, f64, f64, f64) const { return greatest; }
};
