// What a hand-written kernel takes.

enum class DType : i32 { Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64 };

// A tensor's elements. `x[index]` counts them in row-major order, and `x.at(i, j)` takes a position on each axis.
template <class E> struct Elements {
    E* data;
    i64 len;
    i32 rank;
    DType dtype;
    bool is_given, is_contiguous;
    Extent shape[MAX_RANK];
    i64 strides[MAX_RANK];

    // Whether an optional input was given.
    DEVICE explicit operator bool() const { return is_given; }

    // The offset of the element that is `index` in row-major order, among the axes from `first` to before `end`.
    DEVICE i64 offset(i64 index, int first, int end) const {
        i64 offset = 0;
#pragma unroll 1
        for (int axis = end - 1; axis > first; axis--) offset += shape[axis].take(index) * strides[axis];
        return end > first ? offset + index * strides[first] : 0;
    }

    DEVICE i64 offset(i64 index) const { return is_contiguous ? index : offset(index, 0, rank); }

    template <class... Positions> DEVICE i64 offset_at(Positions... positions) const {
        i64 offset = 0;
        int axis = 0;
        ((offset += positions * strides[axis++]), ...);
        return offset;
    }

    DEVICE E& operator[](i64 index) const { return data[offset(index)]; }
    template <class... Positions> DEVICE E& at(Positions... positions) const { return data[offset_at(positions...)]; }
};

template <class E> using View = Elements<const E>;
template <class E> using Output = Elements<E>;

// Elements of a dtype that is known only at run time. They are converted as `cast` does.
struct Any;
typedef View<Any> AnyView;
typedef Output<Any> AnyOutput;

// The elements, for a kernel that knows their type.
template <class E> DEVICE const E* data_as(const AnyView& view) { return reinterpret_cast<const E*>(view.data); }
template <class E> DEVICE E* data_as(const AnyOutput& output) { return reinterpret_cast<E*>(output.data); }

#define FOR_EACH_DTYPE(CASE)                                                                  \
    CASE(Bool, bool) CASE(I8, i8) CASE(I16, i16) CASE(I32, i32) CASE(I64, i64) CASE(U8, u8)   \
    CASE(U16, u16) CASE(U32, u32) CASE(U64, u64) CASE(F16, f16) CASE(BF16, bf16) CASE(F32, f32) CASE(F64, f64)

template <class E> DEVICE E read(const AnyView& view, i64 offset) {
#define READ(NAME, Held) case DType::NAME: return cast<E>(data_as<Held>(view)[offset]);
    switch (view.dtype) { FOR_EACH_DTYPE(READ) }
#undef READ
    return E();
}

template <class E> DEVICE void write(const AnyOutput& output, i64 offset, E value) {
#define WRITE(NAME, Held) case DType::NAME: data_as<Held>(output)[offset] = cast<Held>(value); break;
    switch (output.dtype) { FOR_EACH_DTYPE(WRITE) }
#undef WRITE
}

constexpr int MAX_LIST = 16;

template <class E> struct List {
    i64 len;
    E items[MAX_LIST];

    DEVICE E operator[](int index) const { return items[index]; }
};

typedef List<i64> Ints;
typedef List<f64> Floats;

// Makes the call fail. The launch function turns the values of the first thread that raises it into an error.
struct Fault {
    i64* record;

    DEVICE void raise(i64 first = 0, i64 second = 0, i64 third = 0) const {
        if (atomicCAS(reinterpret_cast<u64*>(record), 0ull, 1ull) != 0) return;
        record[1] = first;
        record[2] = second;
        record[3] = third;
    }

    // Whether an earlier launch has raised it.
    DEVICE bool is_raised() const { return record[0] != 0; }
};

// `for (i64 index : each(len))` shares 0 to `len` among the threads of the grid.
struct each {
    i64 len;

    struct Cursor {
        i64 index;
        DEVICE i64 operator*() const { return index; }
        DEVICE void operator++() { index += i64(gridDim.x) * blockDim.x; }
        DEVICE bool operator!=(Cursor end) const { return index < end.index; }
    };

    DEVICE explicit each(i64 len) : len(len) {}
    DEVICE Cursor begin() const { return {thread_index()}; }
    DEVICE Cursor end() const { return {len}; }
};
