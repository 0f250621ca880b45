// The bits of an element are those that the CPU draws. A thread takes one block of Philox4x32-10.
struct Fractions {
    f64 at[4];
    int count;

    DEVICE Fractions(u64 seed, u32 stream, u32 bits, u64 block) : count(bits > 32 ? 2 : 4) {
        u32 words[4] = {u32(block), u32(block >> 32), stream, 0}, key[2] = {u32(seed), u32(seed >> 32)};
#pragma unroll
        for (int round = 0; round < 10; round++) {
            const u64 a = u64(words[0]) * 0xD2511F53u, b = u64(words[2]) * 0xCD9E8D57u;
            words[0] = u32(b >> 32) ^ words[1] ^ key[0], words[1] = u32(b);
            words[2] = u32(a >> 32) ^ words[3] ^ key[1], words[3] = u32(a);
            key[0] += 0x9E3779B9u, key[1] += 0xBB67AE85u;
        }
#pragma unroll
        for (int slot = 0; slot < 4; slot++) {
            const int pair = slot % 2 * 2;
            const u64 draw = bits > 32 ? u64(words[pair]) << 32 | words[pair + 1] : u64(words[slot]) << 32;
            at[slot] = f64(draw >> (64 - bits)) / f64(1ull << bits);
        }
    }

    DEVICE void store(const AnyOutput& output, i64 block) const {
#pragma unroll
        for (int slot = 0; slot < 4; slot++) {
            const i64 index = block * count + slot;
            if (slot >= count || index >= output.len) return;
            if (output.dtype == DType::F32) data_as<f32>(output)[index] = at[slot];
            else if (output.dtype == DType::F64) data_as<f64>(output)[index] = at[slot];
            else if (output.dtype == DType::F16) data_as<f16>(output)[index] = cast<f16>(at[slot]);
            else data_as<bf16>(output)[index] = cast<bf16>(at[slot]);
        }
    }
};

extern "C" __global__ void uniform(u64 seed, u32 stream, u32 bits, i64 blocks, Floats bounds, AnyOutput output) {
    const f64 low = bounds[0], high = bounds[1], greatest = bounds[2];
    for (i64 block : each(blocks)) {
        Fractions values(seed, stream, bits, block);
#pragma unroll
        for (f64& value : values.at) value = minimum(maximum(low * (1.0 - value) + high * value, low), greatest);
        values.store(output, block);
    }
}

extern "C" __global__ void normal(u64 seed, u32 stream, u32 bits, i64 blocks, Floats moments, AnyOutput output) {
    const f64 mean = moments[0], deviation = moments[1];
    for (i64 block : each(blocks)) {
        Fractions values(seed, stream, bits, block);
#pragma unroll
        for (int pair = 0; pair < 4; pair += 2) {
            if (pair >= values.count) break;
            const f64 radius = sqrt(-2.0 * log(1.0 - values.at[pair])), angle = 6.283185307179586 * values.at[pair + 1];
            values.at[pair] = mean + deviation * (radius * (bits > 32 ? cos(angle) : cos(f32(angle))));
            values.at[pair + 1] = mean + deviation * (radius * (bits > 32 ? sin(angle) : sin(f32(angle))));
        }
        values.store(output, block);
    }
}
