DEVICE i32 byte_at(const AnyView& bytes, i64 offset) {
    return bytes.dtype == DType::I8 ? data_as<i8>(bytes)[offset] : data_as<u8>(bytes)[offset];
}

// A matrix of bytes less its zero points, which have been broadcast to its shape.
struct Centred {
    Matrix<const Any> values, zeros;

    DEVICE i32 operator()(i64 i, i64 j) const {
        if (!values.has(i, j)) return 0;
        return byte_at(values.all, values.offset(i, j)) - (zeros.all ? byte_at(zeros.all, zeros.offset(i, j)) : 0);
    }
};

extern "C" __global__ void __launch_bounds__(256) product(
    AnyView a, AnyView b, AnyView a_zero, AnyView b_zero, Output<i32> c) {
    const Tile tile(c);
    const Centred left = {{a, tile.item}, {a_zero, tile.item}}, right = {{b, tile.item}, {b_zero, tile.item}};
    tile.multiply(left.values.columns(), left, right, c, false);
}
