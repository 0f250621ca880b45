// The rows of N operands: `layout` has the leading axes, and `steps` the strides along a row.
template <int N> struct Rows {
    Layout<N> layout;
    i64 steps[N], lengths[N];
};

// One row, which the threads of one `threadIdx.y` share. A chunk is a pack for each of them.
template <int WIDTH, int N> struct Row {
    const Rows<N>& rows;
    // The threads past the last row have empty rows, since they must still reach each barrier.
    bool exists;
    Spot<N> spot;

    DEVICE Row(const Rows<N>& rows) : rows(rows) {
        exists = row_index() < rows.layout.packs;
        spot = rows.layout.template locate<1>(exists ? row_index() : 0);
    }

    DEVICE i64 len(int operand) const { return exists ? rows.lengths[operand] : 0; }
    DEVICE i64 first(i64 chunk) const { return (chunk * blockDim.x + threadIdx.x) * WIDTH; }
    DEVICE int count(i64 chunk, i64 len) const { return lanes_for<WIDTH>(len - first(chunk)); }
    DEVICE i64 offset(int operand, i64 at) const { return spot.offsets[operand] + at * rows.steps[operand]; }

    template <class E> DEVICE E get(int index, const Operand<E>& operand, i64 position) const {
        return operand.get(offset(index, position));
    }

    template <class E> DEVICE Pack<E, WIDTH> load(int index, const Operand<E>& operand, i64 chunk) const {
        return operand.template load<WIDTH>(offset(index, first(chunk)), rows.steps[index], count(chunk, len(index)));
    }

    // All loads start before any is used.
    template <class E, int CHUNKS>
    DEVICE void load_all(int index, const Operand<E>& operand, Pack<E, WIDTH> (&packs)[CHUNKS]) const {
#pragma unroll
        for (int chunk = 0; chunk < CHUNKS; chunk++) packs[chunk] = load(index, operand, chunk);
    }

    template <class E>
    DEVICE void store(int index, const Operand<E>& operand, i64 chunk, const Pack<E, WIDTH>& pack) const {
        operand.store(offset(index, first(chunk)), rows.steps[index], count(chunk, len(index)), pack);
    }

    // Writes the one value that the row gives.
    template <class E> DEVICE void set(int index, const Operand<E>& operand, E value) const {
        if (exists && threadIdx.x == 0) operand.data[spot.offsets[index]] = value;
    }
};
