//! Holds real shapes against the types that were worked out for them.

use opsmith_core::op::Kind;
use opsmith_core::{Result, Tensor};
use smallvec::SmallVec;

use crate::error;
use crate::ir::{Extent, Graph, NodeId, NodeKind, Type};

/// What a node's type says of one extent of its results.
#[derive(Debug)]
enum Claim {
    Is(usize),
    /// It equals that of an input and an axis.
    Follows(usize, usize),
}

/// What was concluded about a node's results from trying its shape function on a few shapes, or by a fallback runtime.
#[derive(Debug, Default)]
pub(super) struct Claims {
    op: &'static str,
    /// `None` for an opaque value.
    ranks: Vec<Option<usize>>,
    /// With the result and the axis.
    extents: Vec<(usize, usize, Claim)>,
}

impl Claims {
    pub fn of(graph: &Graph, id: NodeId) -> Option<Box<Self>> {
        let node = &graph[id];
        let op = match node.kind() {
            NodeKind::Op(call) if matches!(call.op().signature().kind, Kind::General | Kind::Rowwise) => {
                call.op().name()
            }
            NodeKind::Foreign(_) => "fallback",
            _ => return None,
        };
        let inputs: Vec<_> = node.inputs().iter().map(|&input| graph.type_of(input)).collect();
        if node.kind().op().is_some() && inputs.iter().all(|ty| ty.fixed_len().is_some()) {
            return None;
        }
        let source = |extent: &Extent| {
            let mut inputs = inputs.iter().enumerate();
            inputs.find_map(|(input, ty)| {
                Some(Claim::Follows(input, ty.shape().iter().position(|own| own == extent)?))
            })
        };
        let mut extents = Vec::new();
        for (result, ty) in node.output_types().enumerate() {
            let claims =
                ty.shape().iter().map(|extent| extent.fixed().map(Claim::Is).or_else(|| source(extent)));
            extents.extend(claims.enumerate().filter_map(|(axis, claim)| Some((result, axis, claim?))));
        }
        let ranks = node.output_types().map(|ty| ty.foreign().is_none().then(|| ty.rank())).collect();
        Some(Box::new(Self { op, ranks, extents }))
    }

    pub fn check<'a>(
        &self,
        input: impl Fn(usize) -> &'a [usize],
        result: impl Fn(usize) -> &'a [usize],
    ) -> Result<()> {
        let holds = |&(index, axis, ref claim): &(usize, usize, Claim)| {
            result(index)[axis]
                == match *claim {
                    Claim::Is(extent) => extent,
                    Claim::Follows(index, axis) => input(index)[axis],
                }
        };
        if self
            .ranks
            .iter()
            .enumerate()
            .all(|(index, rank)| rank.is_none_or(|rank| result(index).len() == rank))
            && self.extents.iter().all(holds)
        {
            return Ok(());
        }
        let shapes: Vec<_> = (0..self.ranks.len()).map(result).collect();
        let fix = "trace the function with fixed extents for these inputs";
        Err(error!(
            Shape,
            "its results are {shapes:?}, which breaks the pattern that its shapes had in the trace; {fix}"
        )
        .in_op(self.op))
    }
}

/// The names and types of a function's arguments.
#[derive(Debug)]
pub(crate) struct Parameters {
    declared: Vec<(String, Type)>,
    /// Pairs of an argument and an axis that have the same symbol.
    equal: Vec<[(usize, usize); 2]>,
}

impl Parameters {
    pub fn of(graph: &Graph) -> Self {
        let declared = graph.arguments().iter().map(|&id| {
            (graph[id].name().unwrap_or_default().to_owned(), graph.type_of(id.output(0)).clone())
        });
        let (declared, mut first, mut equal): (Vec<_>, _, _) =
            (declared.collect(), rustc_hash::FxHashMap::default(), Vec::new());
        for (argument, (_, ty)) in declared.iter().enumerate() {
            for (axis, symbol) in ty.shape().iter().enumerate().filter(|(_, extent)| extent.fixed().is_none())
            {
                let earlier = *first.entry(symbol).or_insert((argument, axis));
                equal.extend((earlier != (argument, axis)).then_some([earlier, (argument, axis)]));
            }
        }
        Self { declared, equal }
    }

    #[inline]
    pub fn check(&self, inputs: &[&Tensor]) -> Result<()> {
        if inputs.len() != self.declared.len() {
            let names: SmallVec<[_; 8]> = self.declared.iter().map(|(name, _)| name).collect();
            return Err(error!(
                Argument,
                "the function takes {} inputs, {names:?}, but {} were given",
                names.len(),
                inputs.len()
            ));
        }
        for (input, (name, ty)) in inputs.iter().zip(&self.declared) {
            if input.is_traced() {
                return Err(error!(
                    Trace,
                    "the argument {name:?} is a tensor of a trace that is not running; pass a real one"
                ));
            }
            // Its runtime checks it.
            if ty.foreign().is_some() && !input.is_handle() {
                continue;
            }
            let fits =
                |(&found, extent): (&usize, &Extent)| extent.fixed().is_none_or(|wanted| wanted == found);
            let is_alike = (input.dtype(), input.is_handle()) == (ty.dtype(), ty.is_resource());
            if !is_alike || input.rank() != ty.rank() || !input.shape().iter().zip(ty.shape()).all(fits) {
                let message = format!(
                    "the argument {name:?} is declared as {ty}, but it is given {}; make them agree",
                    Type::of(input)
                );
                return Err(if is_alike { error!(Shape, "{message}") } else { error!(DType, "{message}") });
            }
        }
        let extent = |(argument, axis): (usize, usize)| inputs[argument].shape()[axis];
        let Some(&[first, second]) =
            self.equal.iter().find(|[first, second]| extent(*first) != extent(*second))
        else {
            return Ok(());
        };
        let symbol = &self.declared[first.0].1.shape()[first.1];
        let [first, second] =
            [first, second].map(|place| format!("{} in {:?}", extent(place), self.declared[place.0].0));
        Err(error!(
            Shape,
            "`{symbol}` is {first}, but {second}; make them agree, or give the two extents different names"
        ))
    }
}
