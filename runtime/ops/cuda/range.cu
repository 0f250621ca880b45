extern "C" __global__ void range(f64 start, f64 end, f64 step, DType dtype, AnyOutput output) {
    for (i64 position : each(output.len)) {
        // As on the CPU, the product is fused only where it could overflow, or skip an integer.
        const f64 distance = position * step;
        write(output, position, fabs(distance) < 0x1p53 ? start + distance : fma(step, f64(position), start));
    }
}
