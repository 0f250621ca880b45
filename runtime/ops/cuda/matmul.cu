template <class E>
DEVICE void multiply(const View<E>& lefts, const View<E>& rights, bool accumulates, const Output<E>& c) {
    // Floats go to cuBLAS.
    if constexpr (!is_float<Compute<E>>) {
        const Tile tile(c);
        const Matrix a(lefts, tile.item), b(rights, tile.item);
        const auto left = [&](i64 i, i64 j) { return a.has(i, j) ? lefts.data[a.offset(i, j)] : E(0); };
        const auto right = [&](i64 i, i64 j) { return b.has(i, j) ? rights.data[b.offset(i, j)] : E(0); };
        tile.multiply(a.columns(), left, right, c, accumulates);
    }
}

extern "C" __global__ void __launch_bounds__(256) product(View<T> a, View<T> b, bool accumulates, Output<T> c) {
    multiply(a, b, accumulates, c);
}
