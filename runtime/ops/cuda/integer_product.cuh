// Products of integers, which cuBLAS does not have. A block of 16 by 16 threads makes a tile of 64 by 64 sums.
constexpr int SIDE = 16, SUMS = 4, TILE = SIDE * SUMS;

// One matrix of a batch. Outside it are zeros.
template <class E> struct Matrix {
    const Elements<E>& all;
    i64 start;

    DEVICE Matrix(const Elements<E>& all, i64 item) : all(all), start(all ? all.offset(item, 0, all.rank - 2) : 0) {}
    DEVICE i64 rows() const { return all.shape[all.rank - 2]; }
    DEVICE i64 columns() const { return all.shape[all.rank - 1]; }
    DEVICE bool has(i64 row, i64 column) const { return row < rows() && column < columns(); }
    DEVICE i64 offset(i64 row, i64 column) const {
        return start + row * all.strides[all.rank - 2] + column * all.strides[all.rank - 1];
    }
};

// The item of the batch, and the corner of the tile, that this block makes.
struct Tile {
    i64 item, row, column;

    template <class S> DEVICE Tile(const Output<S>& c) {
        const u32 down = (c.shape[c.rank - 2] + TILE - 1) / TILE, across = (c.shape[c.rank - 1] + TILE - 1) / TILE;
        item = blockIdx.x / across / down;
        row = i64(blockIdx.x / across % down) * TILE;
        column = i64(blockIdx.x % across) * TILE;
    }

    // `left` and `right` give an element of each operand, as an S.
    template <class S, class Left, class Right>
    DEVICE void multiply(i64 depth, Left left, Right right, const Output<S>& output, bool accumulates) const {
        __shared__ S lefts[SIDE][TILE + 1], rights[SIDE][TILE];
        const int x = threadIdx.x, y = threadIdx.y;
        S sums[SUMS][SUMS] = {};
        for (i64 first = 0; first < depth; first += SIDE) {
#pragma unroll 1
            for (int part = 0; part < TILE; part += SIDE) {
                lefts[x][part + y] = left(row + part + y, first + x);
                rights[y][part + x] = right(first + y, column + part + x);
            }
            __syncthreads();
#pragma unroll 2
            for (int step = 0; step < SIDE; step++) {
#pragma unroll
                for (int sum = 0; sum < SUMS * SUMS; sum++) {
                    S& own = sums[sum / SUMS][sum % SUMS];
                    own = plus(own, times(lefts[step][sum / SUMS * SIDE + y], rights[step][sum % SUMS * SIDE + x]));
                }
            }
            __syncthreads();
        }
        const Matrix c(output, item);
#pragma unroll
        for (int sum = 0; sum < SUMS * SUMS; sum++) {
            const i64 i = row + sum / SUMS * SIDE + y, j = column + sum % SUMS * SIDE + x;
            if (!c.has(i, j)) continue;
            S& slot = output.data[c.offset(i, j)];
            slot = plus(accumulates ? slot : S(0), sums[sum / SUMS][sum % SUMS]);
        }
    }
};
