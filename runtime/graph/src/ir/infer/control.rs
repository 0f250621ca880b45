//! The results of a node that runs functions. A function's symbols are its own, and stand for the caller's extents.

use opsmith_core::{DType, Result};
use rustc_hash::FxHashMap;

use crate::error;
use crate::ir::node::Output;
use crate::ir::{Extent, FunctionId, Graph, Library, Type};

fn find(library: &Library, id: FunctionId) -> Result<&Graph> {
    let graph = library.get(id).ok_or_else(|| error!(Graph, "the library has no function {id}; add it"))?;
    match graph.results().iter().find(|&&result| graph.find_output(result).is_none()) {
        Some(lost) => {
            Err(error!(Graph, "the function {id} returns {lost}, which is gone; replace its uses first"))
        }
        None => Ok(graph),
    }
}

/// The types of `callee`'s results in the caller's terms.
fn results(callee: &Graph, inputs: &[&Output]) -> Result<Vec<Type>> {
    if callee.arguments().len() != inputs.len() {
        return Err(error!(
            Argument,
            "the function takes {} inputs, not {}",
            callee.arguments().len(),
            inputs.len()
        ));
    }
    let mut meanings = FxHashMap::<Extent, Extent>::default();
    for (&argument, input) in callee.arguments().iter().zip(inputs) {
        let declared = callee.type_of(argument.output(0));
        if !declared.may_equal(&input.ty) {
            let name = callee[argument].name().unwrap_or_default();
            return Err(error!(
                Shape,
                "the argument {name:?} is declared as {declared}, but it is given {}; make them agree",
                input.ty
            ));
        }
        let held = callee.extent_in(argument.output(0)).zip(input.holds.as_ref());
        for (own, theirs) in declared.shape().iter().zip(input.ty.shape()).chain(held) {
            meanings.entry(own.clone()).or_insert_with(|| theirs.clone());
        }
    }
    let mut translate = |extent: &Extent| match extent {
        Extent::Fixed(_) => extent.clone(),
        symbol => meanings.entry(symbol.clone()).or_insert_with(Extent::unknown).clone(),
    };
    let types = callee.results().iter().map(|&result| callee.type_of(result));
    Ok(types.map(|ty| ty.with_shape(ty.shape().iter().map(&mut translate))).collect())
}

/// A type that covers both, if they differ at most in their extents.
pub(crate) fn cover(a: &Type, b: &Type) -> Option<Type> {
    let extent = |(a, b): (&Extent, &Extent)| if a == b { a.clone() } else { Extent::unknown() };
    ((a.dtype(), a.rank(), a.is_resource(), a.foreign())
        == (b.dtype(), b.rank(), b.is_resource(), b.foreign()))
        .then(|| a.with_shape(a.shape().iter().zip(b.shape()).map(extent)))
}

fn check_choice(ty: &Type, what: &str) -> Result<()> {
    if ty.dtype() != DType::Bool || !ty.shape().iter().all(|extent| extent.may_equal(&Extent::Fixed(1))) {
        return Err(error!(DType, "{what} is {ty}; give one `bool`, as from a comparison or from `any`"));
    }
    Ok(())
}

fn covering(first: &[Type], second: &[Type], names: [&str; 2]) -> Result<Vec<Output>> {
    let covered = first.iter().zip(second).map(|(a, b)| Some(Output::new(cover(a, b)?, None)));
    covered.collect::<Option<Vec<_>>>().filter(|_| first.len() == second.len()).ok_or_else(|| {
        let [first, second] = [first, second].map(crate::ir::print::joined);
        error!(
            Shape,
            "{} ({first}), but {} ({second}); give them the same dtypes and ranks", names[0], names[1]
        )
    })
}

pub(super) fn call(library: &Library, function: FunctionId, inputs: &[&Output]) -> Result<Vec<Output>> {
    Ok(results(find(library, function)?, inputs)?.into_iter().map(|ty| Output::new(ty, None)).collect())
}

pub(super) fn cond(
    library: &Library,
    branches: [FunctionId; 2],
    choice: &Output,
    inputs: &[&Output],
) -> Result<Vec<Output>> {
    check_choice(&choice.ty, "the condition")?;
    let [then, otherwise] = branches.map(|branch| results(find(library, branch)?, inputs));
    covering(&then?, &otherwise?, ["one branch gives", "the other gives"])
}

pub(super) fn while_loop(
    library: &Library,
    condition: FunctionId,
    body: FunctionId,
    inputs: &[&Output],
) -> Result<Vec<Output>> {
    match &results(find(library, condition)?, inputs)?[..] {
        [choice] => check_choice(choice, "the loop's condition")?,
        others => {
            return Err(error!(
                Graph,
                "the loop's condition has {} results; give it one `bool`",
                others.len()
            ));
        }
    }
    let body = find(library, body)?;
    results(body, inputs)?;
    let taken: Vec<_> = body
        .arguments()
        .iter()
        .take(body.results().len())
        .map(|id| body.type_of(id.output(0)).clone())
        .collect();
    let given: Vec<_> = body.results().iter().map(|&result| body.type_of(result).clone()).collect();
    let mut outputs = covering(&taken, &given, ["the loop starts with", "its body gives"])?;
    // Only an extent that the body hands on unchanged is still that of the start.
    for ((output, taken), input) in outputs.iter_mut().zip(&taken).zip(inputs) {
        let axes = output.ty.shape().iter().zip(taken.shape()).zip(input.ty.shape());
        let shape = axes.map(|((kept, taken), start)| if kept == taken { start } else { kept }.clone());
        output.ty = output.ty.with_shape(shape);
    }
    Ok(outputs)
}
