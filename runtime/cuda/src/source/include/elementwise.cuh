// The pack of one thread, where every operand is contiguous.
template <int WIDTH> struct Contiguous {
    i64 first;
    int count;

    DEVICE Contiguous(i64 len) : first(thread_index() * WIDTH), count(lanes_for<WIDTH>(len - first)) {}
    DEVICE i64 offset(int) const { return first; }
    DEVICE i64 step(int) const { return 1; }
};

// The pack of one thread, over any strides.
template <int WIDTH, int N> struct Strided {
    const Layout<N>& layout;
    Spot<N> spot;
    int count;

    DEVICE Strided(const Layout<N>& layout)
        : layout(layout),
          spot(layout.template locate<WIDTH>(thread_index())),
          count(thread_index() < layout.packs ? spot.count : 0) {}
    DEVICE i64 offset(int operand) const { return spot.offsets[operand]; }
    DEVICE i64 step(int operand) const { return layout.steps[operand]; }
};
