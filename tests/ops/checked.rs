//! Every op goes through the checker. One with a body is held against its formula, and a general
//! one against a reference here.

use opsmith::check::{Call, Check, Sample};
use opsmith::op::{self, Attribute, Kind, OpDef};
use opsmith::prelude::*;

use crate::support::*;

/// The ops with bodies are dealt out to this many tests, which run side by side.
const SHARES: usize = 4;

fn check_bodies(share: usize) {
    let ops = op::all().into_iter().filter(|op| op.signature().kind != Kind::General);
    ops.skip(share).step_by(SHARES).for_each(|op| run_check(op, &Check::new(op)));
}

#[test]
fn first_share_of_the_bodies() {
    check_bodies(0);
}

#[test]
fn second_share_of_the_bodies() {
    check_bodies(1);
}

#[test]
fn third_share_of_the_bodies() {
    check_bodies(2);
}

#[test]
fn fourth_share_of_the_bodies() {
    check_bodies(3);
}

#[test]
fn general_ops() {
    for op in
        op::all().into_iter().filter(|op| op.signature().kind == Kind::General && !op.works_on_tensors())
    {
        // The target `vision` runs these.
        #[cfg(feature = "vision")]
        if crate::vision::check(op).is_some() {
            continue;
        }
        if feature(op).is_some_and(|feature| SEQUENCE_FEATURES.contains(&feature)) {
            continue;
        }
        let check = [products, moves, updates, lines, makers].into_iter().find_map(|family| family(op));
        run_check(
            op,
            &check.unwrap_or_else(|| panic!("`{}` has no check; give it inputs and a reference", op.name())),
        );
    }
}

/// A tensor whose element at each index is that of `x` at the position that `source` gives.
fn picked(x: &Tensor, shape: &[usize], source: impl Fn(&[usize]) -> usize) -> Result<Tensor> {
    opsmith::with_element!(x.dtype(), E => {
        let elements = x.to_vec::<E>()?;
        Tensor::from_fn(shape, |position| elements[source(&unravel(position, shape))])
    })
}

/// `first` and then `second`, flat.
fn joined(first: &Tensor, second: &Tensor) -> Result<Tensor> {
    opsmith::with_element!(first.dtype(), E => {
        Ok(Tensor::from_slice(&[first.to_vec::<E>()?, second.to_vec::<E>()?].concat()))
    })
}

/// A check on two rows. `source` gives the column that a column of the result copies, of `len`.
fn of_columns<'a>(
    op: &'static OpDef,
    width: fn(usize) -> usize,
    source: fn(usize, usize) -> usize,
) -> Check<'a> {
    Check::new(op).inputs(|sample| Ok(vec![sample.tensor([2, sample.size() + 3])?])).reference(move |call| {
        let (x, len) = (&call.inputs[0], call.inputs[0].shape()[1]);
        Ok(vec![picked(x, &[2, width(len)], |at| at[0] * len + source(at[1], len))?])
    })
}

fn products(op: &'static OpDef) -> Option<Check<'static>> {
    let check = match op.name() {
        "matmul" => Check::new(op)
            .inputs(|sample| Ok(vec![sample.tensor([2, sample.size()])?, sample.tensor([sample.size(), 3])?]))
            .reference(|call| Ok(vec![ops::sum((call.inputs[0].unsqueeze(2)? * &call.inputs[1])?, 1)?])),
        "linear" => Check::new(op)
            .inputs(|sample| {
                let size = sample.size();
                Ok(vec![sample.tensor([2, size])?, sample.tensor([3, size])?, sample.tensor([3])?])
            })
            .reference(|call| {
                let sums = ops::sum((call.inputs[0].unsqueeze(1)? * &call.inputs[1])?, 2)?;
                Ok(vec![(sums + &call.inputs[2])?])
            }),
        _ => return None,
    };
    Some(check.tolerance(64.0))
}

/// A table of 5 by 2, and `size` rows of indices into its first axis.
fn table_and_indices(sample: &mut Sample, width: usize) -> Result<Vec<Tensor>> {
    Ok(vec![sample.tensor([5, 2])?, sample.indices([sample.size(), width], 5)?])
}

/// The position in the table that each element of the result, or each update, is for.
fn places(call: &Call<'_>) -> Result<Vec<usize>> {
    let rows = call.inputs[1].expand([call.inputs[1].shape()[0], 2])?.to_vec::<i64>()?;
    Ok(rows.iter().enumerate().map(|(position, &row)| row as usize * 2 + position % 2).collect())
}

fn moves(op: &'static OpDef) -> Option<Check<'static>> {
    let gather = |width: usize, middle: &'static [usize]| {
        Check::new(op).inputs(move |sample| table_and_indices(sample, width)).reference(move |call| {
            let (places, shape) = (places(call)?, [&call.inputs[1].shape()[..1], middle, &[2]].concat());
            Ok(vec![picked(&call.inputs[0], &shape, |at| places[ravel(at, &shape)])?])
        })
    };
    let pads = [Attribute::Ints(&[0, 2, 0, 1])];
    Some(match op.name() {
        "gather" => gather(1, &[1]),
        "gather_elements" => gather(2, &[]),
        "gather_nd" => gather(1, &[]),
        "concat" => Check::new(op)
            .attributes([0.into()])
            .inputs(|sample| Ok(vec![sample.tensor([sample.size()])?, sample.tensor([sample.size() + 1])?]))
            .reference(|call| Ok(vec![joined(&call.inputs[0], &call.inputs[1])?])),
        "pad" => Check::new(op)
            .attributes([Attribute::Ints(&[2, 1])])
            .inputs(|sample| Ok(vec![sample.tensor([sample.size()])?, sample.tensor([])?]))
            .reference(|call| {
                let (all, len) = (joined(&call.inputs[0], &call.inputs[1])?, call.inputs[0].len());
                Ok(vec![picked(&all, &[len + 3], |at| at[0].wrapping_sub(2).min(len))?])
            }),
        "pad_edge" => {
            of_columns(op, |len| len + 3, |at, len| at.saturating_sub(2).min(len - 1)).attributes(pads)
        }
        "pad_reflect" => {
            of_columns(op, |len| len + 3, |at, len| if at == len + 2 { len - 2 } else { at.abs_diff(2) })
                .attributes(pads)
        }
        "tile" => of_columns(op, |len| 2 * len, |at, len| at % len).attributes([Attribute::Ints(&[2])]),
        _ => return None,
    })
}

fn updates(op: &'static OpDef) -> Option<Check<'static>> {
    let scatter = |width: usize| {
        Check::new(op).inputs(move |sample| {
            Ok([table_and_indices(sample, width)?, vec![sample.tensor([sample.size(), 2])?]].concat())
        })
    };
    let last_wins = |call: &Call<'_>| {
        let (places, all) = (places(call)?, joined(&call.inputs[0], &call.inputs[2])?);
        let source =
            |own: usize| places.iter().rposition(|&place| place == own).map_or(own, |update| 10 + update);
        Ok(vec![picked(&all, &[5, 2], |at| source(at[0] * 2 + at[1]))?])
    };
    Some(match op.name() {
        "scatter_elements" => scatter(2).reference(last_wins),
        "scatter_nd" => scatter(1).reference(last_wins),
        "scatter_add" => scatter(2).reference(|call| {
            let rows = Tensor::from_fn([5, 1, 1], |row| row as i64)?;
            let shares = ops::select(ops::equal(rows, &call.inputs[1])?, &call.inputs[2], 0)?;
            Ok(vec![(ops::sum(shares, 1)? + &call.inputs[0])?])
        }),
        "assign_slice" => Check::new(op)
            .attributes([&[1][..], &[i64::MAX], &[], &[2]].map(Attribute::Ints))
            .inputs(|sample| Ok(vec![sample.tensor([sample.size()])?, sample.tensor([sample.size() / 2])?]))
            .reference(|call| {
                let (all, len) = (joined(&call.inputs[0], &call.inputs[1])?, call.inputs[0].len());
                Ok(vec![picked(&all, &[len], |at| if at[0] % 2 == 1 { len + at[0] / 2 } else { at[0] })?])
            }),
        _ => return None,
    })
}

/// The elements of a vector from the greatest down, and their indices.
fn descending(x: &Tensor) -> Result<[Tensor; 2]> {
    let mut order: Vec<_> = (0..x.len()).collect();
    opsmith::with_element!(x.dtype(), E => {
        let (elements, is_nan) = (x.to_vec::<E>()?, |value: E| value.cast::<f64>().is_nan());
        order.sort_by(|&a, &b| {
            let (a, b) = (elements[a], elements[b]);
            b.partial_cmp(&a).unwrap_or(is_nan(b).cmp(&is_nan(a)))
        });
    });
    Ok([picked(x, x.shape(), |at| order[at[0]])?, Tensor::from_fn(x.shape(), |at| order[at] as i64)?])
}

fn variance(x: &Tensor) -> Result<Tensor> {
    let (x, count) = (values(x)?, x.len() as f64);
    let mean = x.iter().sum::<f64>() / count;
    Ok(Tensor::scalar(x.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0).max(0.0)))
}

fn running_sums(x: &Tensor) -> Result<Tensor> {
    let (mut float, mut integer) = (0.0, 0i64);
    if x.dtype().is_float() {
        let elements = values(x)?;
        return Tensor::from_fn(x.shape(), |at| {
            float += elements[at];
            float
        });
    }
    let elements = x.cast(DType::I64)?.to_vec::<i64>()?;
    let sums = Tensor::from_fn(x.shape(), |at| {
        integer = integer.wrapping_add(elements[at]);
        integer
    });
    sums?.cast(x.dtype())
}

fn lines(op: &'static OpDef) -> Option<Check<'static>> {
    let of_vector = |extra: usize, exact: fn(&Tensor) -> Result<Vec<Tensor>>| {
        Check::new(op)
            .inputs(move |sample| Ok(vec![sample.tensor([sample.size() + extra])?]))
            .reference(move |call| exact(&call.inputs[0]))
    };
    let downward = [0.into(), true.into()];
    Some(match op.name() {
        "sort" => of_vector(0, |x| Ok(descending(x)?[..1].to_vec())).attributes(downward),
        "argsort" => of_vector(0, |x| Ok(descending(x)?[1..].to_vec())).attributes(downward),
        "top_k" => of_vector(2, |x| descending(x)?.iter().map(|all| all.slice(0, ..2)).collect())
            .attributes([2.into(), 0.into(), true.into()]),
        // These references add one by one, so on a long input they are less exact than the ops.
        "cumsum" => of_vector(0, |x| Ok(vec![running_sums(x)?])).attributes([0.into()]).tolerance(256.0),
        "variance" => of_vector(0, |x| Ok(vec![variance(x)?])).tolerance(256.0),
        "std_dev" => of_vector(0, |x| Ok(vec![ops::sqrt(variance(x)?)?])).tolerance(256.0),
        _ => return None,
    })
}

fn makers(op: &'static OpDef) -> Option<Check<'static>> {
    let (check, shape) = (Check::new(op), Attribute::Ints(&[3, 7]));
    Some(match op.name() {
        "cast" => check.reference(|call| {
            Ok(vec![opsmith::with_element!(call.inputs[0].dtype(), E => {
                let elements = call.inputs[0].to_vec::<E>()?;
                Tensor::from_fn(call.inputs[0].shape(), |at| elements[at].cast::<f64>())?
            })])
        }),
        "fill" => check
            .attributes([shape])
            .inputs(|sample| Ok(vec![sample.tensor([])?]))
            .reference(|call| Ok(vec![picked(&call.inputs[0], &[3, 7], |_| 0)?])),
        "range" => check
            .attributes([1.0.into(), 9.0.into(), 0.25.into(), DType::F32.into()])
            .reference(|_| Ok(vec![Tensor::from_fn([32], |at| 1.0 + at as f64 / 4.0)?])),
        // These have no formula, so here they only have to repeat. `create` tests their values.
        "random_uniform" | "random_normal" => {
            check.attributes([shape, 0.0.into(), 1.0.into(), 7.into(), DType::F32.into()])
        }
        _ => return None,
    })
}
