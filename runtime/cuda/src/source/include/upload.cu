// A table reaches the GPU as an argument, so that a captured graph holds it too.
constexpr int PIECE = 3968;

struct Piece { u8 bytes[PIECE]; };

extern "C" __global__ void upload(u8* to, i64 len, const __grid_constant__ Piece piece) {
    if (thread_index() < len) to[thread_index()] = piece.bytes[thread_index()];
}
