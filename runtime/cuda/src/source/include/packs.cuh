// Reading and writing up to 16 bytes at a time, over any strides.

template <class E, int WIDTH> struct Pack { E at[WIDTH]; };

// What moves in one instruction.
template <int BYTES> struct alignas(BYTES) Word { u32 parts[BYTES / 4]; };
template <> struct Word<2> { u16 part; };

template <class To, class From> DEVICE To same_bits(const From& from) {
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

template <int WIDTH, class E> DEVICE Word<sizeof(E) * WIDTH> word_at(const E* first) {
    typedef Word<sizeof(E) * WIDTH> Whole;
    return *static_cast<const Whole*>(__builtin_assume_aligned(first, sizeof(Whole)));
}

template <class E, int WIDTH> DEVICE Pack<E, WIDTH> load_word(const E* first) {
    return same_bits<Pack<E, WIDTH>>(word_at<WIDTH>(first));
}

template <class E, int WIDTH> DEVICE void store_word(E* first, const Pack<E, WIDTH>& pack) {
    typedef Word<sizeof(E) * WIDTH> Whole;
    *static_cast<Whole*>(__builtin_assume_aligned(first, sizeof(Whole))) = same_bits<Whole>(pack);
}

template <int WIDTH, class E> DEVICE bool is_word(const E* first, i64 step, int count) {
    return step == 1 && count == WIDTH && u64(first) % (sizeof(E) * WIDTH) == 0;
}

// A tensor in memory, or where `data` is null, one number that stands for every element.
template <class E> struct Operand {
    E* data;
    E number;

    DEVICE E get(i64 offset) const { return data ? data[offset] : number; }

    // `count` elements, `step` apart. The other lanes hold anything.
    template <int WIDTH> DEVICE Pack<E, WIDTH> load(i64 offset, i64 step, int count) const {
        if constexpr (WIDTH == 1) {
            return load_each<WIDTH>(offset, step, count);
        } else {
            const bool is_whole = data && is_word<WIDTH>(data + offset, step, count);
            if constexpr (sizeof(E) == 2) {
                typedef Word<sizeof(E) * WIDTH> Whole;
                Whole word = is_whole ? word_at<WIDTH>(data + offset) : same_bits<Whole>(load_each<WIDTH>(offset, step, count));
                // Without this the compiler unpacks inside the branch, and so waits for each load before the next.
#pragma unroll
                for (u32& part : word.parts) asm("" : "+r"(part));
                return same_bits<Pack<E, WIDTH>>(word);
            } else {
                if (is_whole) return load_word<E, WIDTH>(data + offset);
                return load_each<WIDTH>(offset, step, count);
            }
        }
    }

    template <int WIDTH> DEVICE Pack<E, WIDTH> load_each(i64 offset, i64 step, int count) const {
        Pack<E, WIDTH> pack;
#pragma unroll
        for (int lane = 0; lane < WIDTH; lane++) {
            pack.at[lane] = data && lane < count ? data[offset + lane * step] : number;
        }
        return pack;
    }

    template <int WIDTH> DEVICE void store(i64 offset, i64 step, int count, const Pack<E, WIDTH>& pack) const {
        if constexpr (WIDTH > 1) {
            if (is_word<WIDTH>(data + offset, step, count)) return store_word(data + offset, pack);
        }
#pragma unroll
        for (int lane = 0; lane < WIDTH; lane++) {
            if (lane < count) data[offset + lane * step] = pack.at[lane];
        }
    }
};

// How many of WIDTH lanes have an element, when `rest` elements are left.
template <int WIDTH> DEVICE int lanes_for(i64 rest) { return rest < WIDTH ? (rest > 0 ? int(rest) : 0) : WIDTH; }

// Where one pack is in each of N operands.
template <int N> struct Spot {
    i64 offsets[N];
    // The row-major index of its first element, and how many elements it has.
    i64 index;
    int count;
};

// The axes of N operands, innermost first. That axis has `inner` elements, and is counted in packs.
template <int N> struct Layout {
    i64 packs, inner, rank;
    i64 steps[N];
    struct { Extent extent; i64 strides[N]; } axes[MAX_RANK];

    template <int WIDTH> DEVICE Spot<N> locate(i64 pack) const {
        Spot<N> spot = {};
#pragma unroll 1
        for (int axis = 0; axis < int(rank); axis++) {
            i64 position = pack;
            if (axis + 1 < int(rank)) position = axes[axis].extent.take(pack);
            else pack = 0;
            if (axis == 0) {
                spot.index = pack * inner + position * WIDTH;
                spot.count = lanes_for<WIDTH>(inner - position * WIDTH);
            }
#pragma unroll
            for (int operand = 0; operand < N; operand++) {
                spot.offsets[operand] += position * axes[axis].strides[operand];
            }
        }
        return spot;
    }
};
