//! The checker passes right ops, and catches each kind of wrong kernel.

use opsmith::check::{Check, Failure, Oracle};
use opsmith::prelude::*;
use opsmith::simd::SimdLevel;

/// Cancels, overflows in `f32`, and has a step.
#[op(elementwise, dtypes(f16, f32, f64))]
fn ill_conditioned<T: Float>(x: T, y: T, scale: f32) -> (T, i32) {
    (((x * 1e-3).exp() - 1.0) / (1.0 + y.exp()), (x.tanh() * 100.0 * scale).floor() as i32)
}

#[op(elementwise, dtypes(i8, u64))]
fn integers<T: Integer>(x: T, y: T) -> T {
    ((x.pow(y) + x / y - x % y) ^ (x << y) | !y >> x).maximum(x.abs() * x.signum())
}

#[op(elementwise, dtypes(bf16, f32))]
fn update<T: Float>(weight: &mut T, gradient: T) {
    *weight -= gradient.mul_add(gradient, 0.5).powi(-2);
}

#[op(rowwise, dtypes(f32))]
fn rows<T: Float>(x: Row<T>, shift: T) -> (Row<T>, T) {
    let ((first, second), (even, odd)) = (x.halves(), x.pairs());
    (Row::from_pairs(first - odd.max(), second * even) + x.position() + shift, (x - x.mean()).sum())
}

#[op(reduce, dtypes(f16, f32))]
fn weighted_mean<T: Float>(x: T) -> T {
    Reduce {
        start: (0.0, 0),
        each: |index| (x * index, index),
        combine: |a, b| (a.0 + b.0, a.1 + b.1),
        finish: |(sum, weight)| sum / weight as T,
    }
}

#[test]
fn right_ops_pass() -> Result<(), Failure> {
    for op in [ill_conditioned::def(), integers::def(), update::def(), rows::def(), weighted_mean::def()] {
        let report = Check::new(op).run()?;
        assert!(report.covered.iter().all(|&(_, _, oracle)| oracle == Oracle::Formula), "{report}");
    }
    Ok(())
}

/// Declares `|x|` with a replacement kernel, and a test that the checker's message holds each part.
macro_rules! caught {
    ($name:ident: |$cpu:pat_param, $x:ident, $output:ident| $kernel:block => $($part:literal),+) => {
        mod $name {
            use super::*;

            #[op(elementwise, dtypes(f32))]
            fn size<T: Float>(x: T) -> T {
                x.abs()
            }

            #[kernel(op = size, dtypes(f32))]
            fn wrong(cpu: &Cpu, x: View<f32>, mut output: Output<f32>) -> Result<()> {
                let $cpu = (cpu, x);
                let (elements, $output) = (x.contiguous(cpu)?, &mut output[..]);
                let $x = &elements[..];
                $kernel;
                Ok(())
            }

            #[test]
            fn is_caught() {
                let message = Check::new(size::def()).run().unwrap_err().to_string();
                $(assert!(message.contains($part), "{message}");)+
            }
        }
    };
}

fn fill(output: &mut [f32], x: &[f32], formula: impl Fn(f32) -> f32) {
    output.iter_mut().zip(x).for_each(|(slot, &x)| *slot = formula(x));
}

caught!(imprecise: |_, x, output| { fill(output, x, |x| x.abs() * 1.000_01) } => "result 0 at [] is", "f32[]");
caught!(drops_nan: |_, x, output| { fill(output, x, |x| x.abs().max(0.0)) } => "is 0.0, not NaN");
caught!(clamps_infinity: |_, x, output| { fill(output, x, |x| x.abs().clamp(0.0, f32::MAX)) } => "not inf");
caught!(reads_its_output: |_, x, output| {
    output.iter_mut().zip(x).for_each(|(slot, x)| *slot = *slot * 0.0 + x.abs());
} => "over outputs of NaN", "is NaN, not");
caught!(panics_when_empty: |_, x, output| { fill(output, x, f32::abs); output[0] += 0.0 } => "it panicked", "f32[0]");
caught!(ignores_strides: |(_, view), _x, output| { fill(output, view.span().0, f32::abs) } => "strides");
caught!(skips_a_tail: |(_, view), x, output| {
    let len = if view.shape().len() == 1 && x.len() > 20 { x.len() / 4 * 4 } else { x.len() };
    fill(&mut output[..len], x, f32::abs);
} => "at [20] is NaN", "f32[21]");
caught!(wrong_at_one_level: |(cpu, _), x, output| {
    fill(output, x, |x| if cpu.level() == SimdLevel::Baseline { -x.abs() } else { x.abs() });
} => "at baseline");
caught!(wrong_on_threads: |(cpu, _), x, output| {
    cpu.for_each_chunk(output, 50_000, 50_000, |index, chunk| {
        fill(chunk, &x[index * 50_000 * usize::from(cpu.threads() == 1)..], f32::abs);
        Ok(())
    })?;
} => "on 3 thread(s)");

#[op(general, dtypes(f32), shape = one_more, cpu = append_one)]
fn padded<T: Float>(x: Tensor<T>) -> Tensor<T>;

fn one_more(x: &[usize]) -> Result<[usize; 1]> {
    let [1, 1, len] = *x else { return Err(opsmith::Error::shape("`x` must be [1, 1, n]")) };
    Ok([len + 1])
}

fn append_one(cpu: &Cpu, x: View<f32>, mut output: Output<f32>) -> Result<()> {
    output.fill(1.0);
    fill(&mut output, &x.contiguous(cpu)?, |x| x);
    Ok(())
}

#[test]
fn a_general_op_takes_inputs_and_a_reference() -> Result<(), Failure> {
    let refused = Check::new(padded::def()).run().unwrap_err().to_string();
    assert!(refused.contains("`x` must be [1, 1, n]") && refused.contains("`Check::inputs`"), "{refused}");

    let check =
        || Check::new(padded::def()).inputs(|sample| Ok(vec![sample.tensor([1, 1, sample.size()])?]));
    assert!(check().run()?.to_string().contains("against itself only"));
    let against = |last: f64| {
        check()
            .reference(move |call| {
                Ok(vec![Tensor::from_slice(&[call.inputs[0].as_slice()?, &[last]].concat())])
            })
            .run()
    };
    assert!(against(1.0)?.to_string().ends_with("f32: against the given reference"));
    let message = against(2.0).unwrap_err().to_string();
    assert!(message.ends_with("result 0 at [0] is 1.0, not 2.0\n  x = [] f32[1, 1, 0]"), "{message}");
    Ok(())
}

caught!(ignores_gaps: |(_, view), x, output| {
    let looks_contiguous = view.strides().last() == Some(&1) && !view.strides().contains(&0);
    fill(output, if looks_contiguous { view.span().0 } else { x }, f32::abs);
} => "strides");
caught!(refuses_long_inputs: |_, x, output| {
    if x.len() > 20 {
        return Err(opsmith::Error::shape("too long"));
    }
    fill(output, x, f32::abs);
} => "it fails: size: too long");

#[op(elementwise, dtypes(f32))]
fn is_positive<T: Float>(x: T) -> bool {
    x > 0.0
}

#[kernel(op = is_positive, dtypes(f32))]
fn writes_only_false(cpu: &Cpu, x: View<f32>, mut output: Output<bool>) -> Result<()> {
    output.iter_mut().zip(x.contiguous(cpu)?.iter()).for_each(|(slot, &x)| *slot &= x > 0.0);
    Ok(())
}

#[test]
fn an_unwritten_bool_is_caught() {
    assert!(Check::new(is_positive::def()).run().unwrap_err().to_string().contains("is 0, not 1"));
}
