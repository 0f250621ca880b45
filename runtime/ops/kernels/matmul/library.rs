//! Large products, on the `matrixmultiply` crate. It chooses its own SIMD level.
#![expect(unsafe_code)]

use super::matrix::{Base, MatrixMut};
use super::product::Product;
use super::routines::Term;
use crate::prelude::*;

type Function<E> = unsafe fn(
    usize,
    usize,
    usize,
    E,
    *const E,
    isize,
    isize,
    *const E,
    isize,
    isize,
    E,
    *mut E,
    isize,
    isize,
);

/// The library's function for one type.
#[derive(Clone, Copy)]
pub(crate) struct Gemm<E>(Function<E>);

impl Gemm<f32> {
    pub const F32: Self = Self(matrixmultiply::sgemm);
}

impl Gemm<f64> {
    pub const F64: Self = Self(matrixmultiply::dgemm);
}

impl<E: Term> Gemm<E> {
    pub fn run(self, product: Product<'_, E>, cpu: &Cpu, output: MatrixMut<'_, E>) -> Result<()> {
        // Each share packs all of the other operand, so the longer side is cut, once for each thread.
        let shape = output.shape();
        let axis = usize::from(shape[1] > shape[0]);
        let step = shape[axis].div_ceil(cpu.threads()).next_multiple_of(16);
        output.split(cpu, axis, step, product.routines.cost(product.a.shape()[1]), |share, output| {
            self.serial(if axis == 0 { product.rows(share) } else { product.columns(share) }, output);
            Ok(())
        })
    }

    fn serial(self, Product { a, b, base, finish, .. }: Product<'_, E>, mut output: MatrixMut<'_, E>) {
        let ([rows, columns], depth) = (output.shape(), a.shape()[1]);
        assert!(a.shape() == [rows, depth] && b.shape() == [depth, columns]);
        if let Base::Bias(bias) = base {
            (0..rows).for_each(|row| output.row(row).copy_from_slice(bias));
        }
        // With a factor of 0 the library does not read the output, so a NaN there does no harm.
        let (one, kept) = (true.cast::<E>(), (!matches!(base, Base::Zero)).cast::<E>());
        let ([a_down, a_across], [b_down, b_across]) = (a.strides(), b.strides());
        let (a, b, (c, c_down)) = (a.address(0, 0), b.address(0, 0), output.raw_parts());
        // SAFETY: the shapes agree, each matrix is valid for its strides, and the elements of the
        // output are distinct and borrowed exclusively.
        unsafe {
            self.0(
                rows,
                depth,
                columns,
                one,
                a,
                a_down,
                a_across,
                b,
                b_down,
                b_across,
                kept,
                c,
                c_down as isize,
                1,
            );
        }
        finish.apply_to_rows(&mut output);
    }
}
