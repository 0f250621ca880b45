//! `If`, `Loop` and `Scan`, as `cond` and `while_loop`.

use opsmith::graph::{cond, while_loop};
use opsmith::{DType, Dim, ErrorKind, Result, Shape, Tensor, op, ops, shape};

use super::Node;
use super::importer::{Importer, Scope};
use super::value::{Content, Int, Value};
use crate::error;

pub(super) fn import<'a>(
    importer: &Importer<'a>,
    node: &Node<'a>,
    scope: &Scope<'_, 'a>,
) -> Result<Vec<Content>> {
    let run = |name: &str, inputs: &[Tensor]| {
        let sources =
            node.values().iter().flatten().fold(Default::default(), |all, value| value.sources.union(all));
        let inputs =
            inputs.iter().map(|input| Value { content: Content::Tensor(input.clone()), sources }).collect();
        importer.subgraph(node.graph(name)?, inputs, scope)
    };
    let tensors = |name: &str, inputs: &[Tensor]| match run(name, inputs)? {
        outputs if outputs.iter().any(Value::is_opaque) => {
            Err(node.unsupported("its subgraph gives a value that only the fallback can read"))
        }
        outputs => outputs.iter().map(Value::to_tensor).collect(),
    };
    let outputs = match node.op_type() {
        "If" => {
            let (choice, [then, otherwise]) = (node.input(0)?, ["then_branch", "else_branch"]);
            if !choice.is_traced() {
                let (taken, other) = if choice.item()? { (then, otherwise) } else { (otherwise, then) };
                node.ignore(other);
                return Ok(run(taken, &[])?.into_iter().map(|value| value.content).collect());
            }
            // Branches may differ in rank, or one may be wrong for inputs that never choose it.
            cond(&choice, || tensors(then, &[]), || tensors(otherwise, &[])).map_err(|cause| {
                match cause.kind() {
                    ErrorKind::Shape | ErrorKind::Index => node.needs(0, "the value"),
                    _ => cause,
                }
            })?
        }
        "Loop" => counted_loop(node, |inputs| tensors("body", inputs))?,
        _ => scan(node, |inputs| tensors("body", inputs))?,
    };
    Ok(outputs.into_iter().map(Content::Tensor).collect())
}

fn counted_loop(node: &Node<'_>, body: impl Fn(&[Tensor]) -> Result<Vec<Tensor>>) -> Result<Vec<Tensor>> {
    let scalar = |position| node.optional(position)?.map(|tensor| tensor.reshape([])).transpose();
    let (limit, first_choice) = (scalar(0)?, scalar(1)?);
    let carried = (2..node.input_count()).map(|position| node.input(position));
    let start = [Ok(first_choice.unwrap_or(Tensor::scalar(true)))]
        .into_iter()
        .chain(carried)
        .collect::<Result<_>>()?;
    let goes_on = |step: &Tensor, state: &[Tensor]| {
        // ONNX's text ignores the body's condition if there is no first one, but ONNX Runtime obeys it.
        let wants = state[0].clone();
        limit.as_ref().map_or(Ok(wants.clone()), |limit| ops::and(ops::less(step, limit)?, &wants))
    };
    let step = |step: &Tensor, state: &[Tensor]| {
        let mut outputs = body(&[std::slice::from_ref(step), state].concat())?;
        outputs
            .iter_mut()
            .take(1)
            .try_for_each(|choice| choice.reshape([]).map(|scalar| *choice = scalar))?;
        Ok(outputs)
    };
    Ok(repeat(start, goes_on, step)?.split_off(1))
}

fn scan(node: &Node<'_>, body: impl Fn(&[Tensor]) -> Result<Vec<Tensor>>) -> Result<Vec<Tensor>> {
    let (mut start, count) = (node.inputs()?, node.required("num_scan_inputs", Node::int)?);
    let Some(carried) = usize::try_from(count)
        .ok()
        .filter(|&count| count > 0)
        .and_then(|count| start.len().checked_sub(count))
    else {
        return Err(error!(File, "it has {} inputs, so {count} of them cannot be scanned", start.len()));
    };
    let setting = |name: &str, index: usize| {
        Ok::<_, opsmith::Error>(
            node.ints(name)?.and_then(|list| list.get(index).copied()).unwrap_or(0) as isize
        )
    };
    let scanned = start.split_off(carried).into_iter().enumerate().map(|(index, input)| {
        let leading = move_axis(&input, setting("scan_input_axes", index)?, 0)?;
        if setting("scan_input_directions", index)? == 0 { Ok(leading) } else { leading.flip(0) }
    });
    let scanned = scanned.collect::<Result<Vec<_>>>()?;
    let length = scanned[0].dim(0)?.to_tensor()?;
    let step = |step: &Tensor, state: &[Tensor]| {
        let slices = scanned.iter().map(|input| ops::gather(input, step, 0));
        body(&state.iter().cloned().map(Ok).chain(slices).collect::<Result<Vec<_>>>()?)
    };
    let mut outputs = repeat(start, |step, _| ops::less(step, &length), step)?;
    ["scan_output_axes", "scan_output_directions"].into_iter().for_each(|name| node.ignore(name));
    for (index, output) in outputs[carried..].iter_mut().enumerate() {
        let ordered =
            if setting("scan_output_directions", index)? == 0 { output.clone() } else { output.flip(0)? };
        *output = move_axis(&ordered, 0, setting("scan_output_axes", index)?)?;
    }
    Ok(outputs)
}

fn move_axis(x: &Tensor, from: isize, to: isize) -> Result<Tensor> {
    let mut order: Vec<_> = (0..x.rank() as isize).collect();
    let moved = order.remove(shape::resolve_axis(from, x.rank())?);
    order.insert(shape::resolve_axis(to, x.rank())?, moved);
    x.permute(order)
}

/// `now`, an extent of the value that a loop collects in `step`. It must be as in the step `before`.
#[op(general, shape = kept_extent_shape, run = compare_extents)]
fn kept_extent(step: Tensor<i64>, before: Tensor<i64>, now: Tensor<i64>) -> Tensor<i64>;

fn kept_extent_shape(_: &[usize], _: &[usize], now: &[usize]) -> Vec<usize> {
    now.to_vec()
}

fn compare_extents(step: &Tensor, before: &Tensor, now: &Tensor) -> Result<Tensor> {
    match [step.item::<i64>()?, before.item()?, now.item()?] {
        [step, before, now] if step > 0 && before != now => Err(error!(
            Shape,
            "an extent of what the loop collects changes from {before} to {now} in step {step}; pad each step's value to one shape"
        )),
        _ => Ok(now.clone()),
    }
}

/// Loops over `step`, which takes the number of the step and the state. It gives the next state, and
/// then values to collect. The result is the last state, and then each collection, stacked.
fn repeat(
    start: Vec<Tensor>,
    goes_on: impl Fn(&Tensor, &[Tensor]) -> Result<Tensor>,
    step: impl Fn(&Tensor, &[Tensor]) -> Result<Vec<Tensor>>,
) -> Result<Vec<Tensor>> {
    let (carried, first) = (start.len(), Tensor::scalar(0i64));
    // A collection needs its dtype before the first step, so one is traced in a loop that never runs.
    let models = std::cell::RefCell::new(Vec::new());
    while_loop(
        [vec![first.clone()], start.clone()].concat(),
        |_| Ok(Tensor::scalar(false)),
        |state| {
            let mut outputs = step(&state[0], &state[1..])?;
            let collected = outputs.split_off(carried.min(outputs.len()));
            let model = |value: &Tensor| {
                Ok((
                    value.dtype(),
                    value.all_extents()?.iter().map(|extent| extent.known()).collect::<Vec<_>>(),
                ))
            };
            models.replace(collected.iter().map(model).collect::<Result<_>>()?);
            Ok([&state[..1], &outputs].concat())
        },
    )?;
    let models: Vec<(DType, Vec<Option<usize>>)> = models.take();

    // Each collection is carried flat, with the extents of its items that are not fixed.
    let mut state = [vec![first.clone()], start].concat();
    for (dtype, shape) in &models {
        state.push(Tensor::zeros(*dtype, [0])?);
        state.extend(shape.iter().filter(|extent| extent.is_none()).map(|_| first.clone()));
    }
    let advance = |state: Vec<Tensor>| {
        let mut outputs = step(&state[0], &state[1..=carried])?;
        let items = outputs.split_off(carried);
        let mut next = [vec![(&state[0] + 1)?], outputs].concat();
        for (item, (_, shape)) in items.iter().zip(&models) {
            let extents = item.all_extents()?;
            let len = extents.iter().fold(Dim::from(1), |len, &extent| len * extent);
            next.push(ops::concat(&[&state[next.len()], &item.reshape(shape![len])?], 0)?);
            for (extent, _) in extents.iter().zip(shape).filter(|(_, fixed)| fixed.is_none()) {
                next.push(kept_extent(&state[0], &state[next.len()], extent.to_tensor()?)?);
            }
        }
        Ok(next)
    };
    let mut state = while_loop(state, |state| goes_on(&state[0], &state[1..=carried]), advance)?.into_iter();
    let mut next = || state.next().expect("the loop keeps the number of its values");
    let steps = Int::of(&next())?.to_dim()?;
    let mut outputs: Vec<_> = (0..carried).map(|_| next()).collect();
    for (_, shape) in models {
        let flat = next();
        let extents =
            shape.into_iter().map(|extent| extent.map_or_else(|| Dim::of(&next()), |fixed| Ok(fixed.into())));
        outputs.push(flat.reshape([Ok(steps)].into_iter().chain(extents).collect::<Result<Shape>>()?)?);
    }
    Ok(outputs)
}
